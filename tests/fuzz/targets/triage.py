"""A log, from its bytes to a finding."""

import io

from harness.errors import InputError
from harness.triage import Finding, triage_text
from harness.triage.text import decode

REFUSALS = (InputError,)
QUICK = 60
LOGCAT = """\
03-01 10:00:00.123    71    71 I tflite  : Created TensorFlow Lite delegate for GPU.
03-01 10:00:00.123    14    14 I lmkd    : Kill 'org.example' (82), uid 1, oom_score_adj 0
03-01 10:00:00.123    93    93 F DEBUG   : pid: 71, tid: 71, name: main  >>> org.example <<<
03-01 10:00:00.123    93    93 F DEBUG   : signal 11 (SIGSEGV), code 1
03-01 10:00:00.123    93    93 F DEBUG   :   #00 pc 000a11c0  /lib/a.so (n::Run(std::map<int>&)+8)
"""
LOGS = (
    LOGCAT,
    'E/net (  71): dlopen failed: library "libOpenCL.so" not found\n Device: Mali-G52\nAborted\n',
    "vkAllocateMemory failed -2, retrying\nclBuildProgram(p, 1) returned -6\na.cl:1:2: error: x\n",
    "Validation Error: [ VUID-vkCmdDispatch-None-08600 ] set 0\nOpenCL error: 4294967291\n",
    '  File "a.py", line 4, in infer\nRuntimeError: could not create the GPU heap: 0\navg = 3\n',
    "[9.1] mali 13000000.gpu: job timeout\n\x1b[31m0 shader compilation errors\x1b[0m\n",
)


def seeds():
    return [*(log.encode() for log in LOGS), LOGCAT.encode("utf-16")]


def check(data, folder):
    found = triage_text(decode(io.BytesIO(data), "log"))
    assert found == Finding() or (found.outcome and found.cause and found.advice)
