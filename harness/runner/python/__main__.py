import os
import traceback

from harness.runner.python.channel import channel
from harness.runner.python.process import isolate
from harness.runner.python.server import Server

# The interpreter's own exit would run drivers' destructors, some of which hang or crash.
try:
    channel.connect(*isolate())
    server = Server()
    os._exit(server.serve())
except Exception:
    traceback.print_exc()
    os._exit(1)
