"""Checks that are the same on every API."""

import itertools
import math

from harness.gpu.conformance.trial import Check, Trial, after_affine, holds, noise, same, words
from harness.gpu.errors import Unsupported


def echo_keeps_every_byte(trial: Trial) -> None:
    same("an echo of nothing", trial.ask("echo")["data"], b"")
    for data in (bytes(range(256)), b"\r\n\x00\x04\x89HRN\n~.\n", noise(1 << 20)):
        reply = trial.ask("echo", data=data, a_later_field=1)
        same("the echo", reply["data"], data)
        holds("the time taken is reported", reply["elapsed"] >= 0)


def memory_is_reported(trial: Trial) -> None:
    for restart in (0, 1):
        reply = trial.ask("memory", restart=restart)
        holds("the runner is resident, in bytes", min(reply["resident"], reply["peak"]) > 1 << 18)
        holds("memory is available", reply["available"] > 1 << 20)


def libraries_say_why_they_do_not_load(trial: Trial) -> None:
    errors = [trial.ask("library", path=path)["error"] for path in ("libm.so.6", "libm.so")]
    holds("glibc's libm or bionic's loads", "" in errors)
    said = trial.ask("library", path="libharness-absent.so")["error"]
    holds("the error names the library", "libharness-absent.so" in said)


def bad_requests_are_refused(trial: Trial) -> None:
    buffer = trial.buffer(noise(64))
    again = {"api": trial.api.value, **trial.api.backend.load_fields}
    trial.refuses("an unknown op", "dance")
    trial.refuses("a second load", "load", **again)
    trial.refuses("a missing field", "read", id=buffer)
    trial.refuses("text for a number", "read", id=buffer, size="4")
    trial.refuses("a number for bytes", "write", id=buffer, data=4)
    trial.refuses("an unknown id", "free", id=999)
    trial.refuses("the id 0", "buffer", id=0, **trial.buffer_fields(4))
    trial.refuses("an id that is alive", "buffer", id=buffer, **trial.buffer_fields(4))
    trial.refuses("a buffer for a program", "kernel", id=999, program=buffer, name="main")
    trial.refuses("a buffer's binary", "binary", id=buffer)
    launch = trial.affine_launch(buffer, buffer, 1, [1])
    trial.refuses("a buffer for a kernel", "dispatch", launches=[launch])
    trial.holds_bytes(buffer, noise(64))


def ranges_outside_a_buffer_are_refused(trial: Trial) -> None:
    buffer, far = trial.buffer(noise(64), mappable=True), (1 << 63) - 4
    for offset, size in ((0, 68), (64, 4), (-4, 8), (far, 8), (1 << 32, 4), (4, -4), (8, far)):
        span = {"id": buffer, "offset": offset, "size": size}
        trial.refuses(f"a fill of {size} at {offset}", "fill", **span, pattern=bytes(4))
        for mapped in (0, 1):
            trial.refuses(f"a read of {size} at {offset}", "read", **span, mapped=mapped)
    for mapped in (0, 1):
        trial.refuses("a long write", "write", id=buffer, offset=61, data=bytes(4), mapped=mapped)
    trial.refuses("an uneven fill", "fill", id=buffer, offset=2, size=4, pattern=bytes(4))
    trial.refuses("a short pattern", "fill", id=buffer, offset=0, size=4, pattern=bytes(3))
    trial.holds_bytes(buffer, noise(64))


def buffers_are_copied_in_parts(trial: Trial) -> None:
    for size in (1, 1021, (1 << 20) + 3):
        data = bytearray(noise(size))
        buffer = trial.buffer(bytes(data))
        offset, part = size // 3, noise(size // 2)
        data[offset : offset + len(part)] = part
        trial.ask("write", id=buffer, offset=offset, data=part)
        trial.holds_bytes(buffer, bytes(data))
        trial.holds_bytes(buffer, bytes(data[offset + 1 :]), offset=offset + 1)


def fills_touch_their_range_alone(trial: Trial) -> None:
    data = noise(1024)
    buffer = trial.buffer(data)
    trial.ask("fill", id=buffer, offset=12, size=1000, pattern=b"\x01\x02\x03\xf4")
    trial.ask("fill", id=buffer, offset=0, size=0, pattern=bytes(4))
    trial.holds_bytes(buffer, data[:12] + b"\x01\x02\x03\xf4" * 250 + data[1012:])


def mappings_agree_with_copies(trial: Trial) -> None:
    """The ranges start and end inside atoms of non-coherent memory, the last in a partial one."""
    data = bytearray(noise(1003))
    buffer = trial.buffer(bytes(data), mappable=True)
    for offset, size in ((3, 5), (250, 300), (990, 13)):
        data[offset : offset + size] = noise(size)
        trial.ask("write", id=buffer, offset=offset, data=noise(size), mapped=1)
        trial.holds_bytes(buffer, bytes(data))
    trial.ask("write", id=buffer, data=noise(700))
    trial.holds_bytes(buffer, (noise(700) + data[700:])[301:], offset=301, mapped=1)


def ids_are_free_again(trial: Trial) -> None:
    fields = trial.buffer_fields(16)
    for end in (lambda: trial.ask("free", id=70000), lambda: trial.ask("reset"), trial.open):
        trial.ask("buffer", id=70000, **fields)
        end()
        trial.refuses("a freed buffer", "read", id=70000, size=4)
    for number in range(200, 0, -1):
        trial.ask("buffer", id=number << 33, **fields)
        trial.ask("write", id=number << 33, data=words([number] * 4))
    for number in (1, 77, 200):
        trial.holds_bytes(number << 33, words([number] * 4))


def a_device_that_is_not_there_is_refused(trial: Trial) -> None:
    trial.refuses("device 999", "open", **(trial.driver.open_fields() | {"device": 999}))
    trial.open()
    trial.holds_bytes(trial.buffer(noise(8)), noise(8))


def images_are_copied_in_parts(trial: Trial) -> None:
    for kind, bounds in (("2d", [7, 5, 1]), ("3d", [7, 5, 3]), ("array", [7, 5, 3])):
        data = bytearray(noise(4 * math.prod(bounds)))
        image = trial.image(kind, bounds, bytes(data))
        origin, region = [2, 1, bounds[2] // 2], [3, 2, (bounds[2] + 1) // 2]
        part = noise(4 * math.prod(region))
        trial.ask("write", id=image, origin=origin, region=region, data=part)
        for row, (z, y) in enumerate(itertools.product(range(region[2]), range(region[1]))):
            at = 4 * (((origin[2] + z) * 5 + origin[1] + y) * 7 + origin[0])
            data[at : at + 12] = part[12 * row : 12 * row + 12]
        same(f"the {kind} image", trial.texels(image, bounds), bytes(data))
        same(f"part of the {kind} image", trial.texels(image, region, origin), part)


def ranges_outside_an_image_are_refused(trial: Trial) -> None:
    image, zero = trial.image("2d", [4, 4, 1], noise(64)), [0, 0, 0]
    for origin, region in ((zero, [5, 1, 1]), ([0, 3, 0], [1, 2, 1]), (zero, [1, 1, 2])):
        trial.refuses(f"{region} at {origin}", "read", id=image, origin=origin, region=region)
    trial.refuses("a negative origin", "read", id=image, origin=[-1, 0, 0], region=[2, 1, 1])
    trial.refuses("a region of two numbers", "read", id=image, origin=zero, region=[1, 1])
    trial.refuses("too few texels", "write", id=image, origin=zero, region=[2, 2, 1], data=b"1234")
    trial.refuses("a fill of an image", "fill", id=image, offset=0, size=4, pattern=bytes(4))
    same("the image", trial.texels(image, [4, 4, 1]), noise(64))


def launches_see_each_other(trial: Trial) -> None:
    kernel, grid = trial.affine(), [4, 3, 2]
    first, second = trial.buffer(words([1] * 24), mappable=True), trial.buffer(words([2] * 24))
    steps = ((first, 3), (second, 5), (first, 7))
    launches = [trial.affine_launch(kernel, buffer, factor, grid) for buffer, factor in steps]
    reply = trial.ask("dispatch", launches=launches, repeat=3, samples=2)
    holds("each sample has a time", len(reply["walls"]) == 2 and min(reply["walls"]) > 0)
    trial.holds_bytes(first, after_affine(1, 24, [3, 7] * 6), mapped=1)
    trial.holds_bytes(second, after_affine(2, 24, [5] * 6))
    trial.ask("free", id=second)
    trial.refuses("a launch on a freed buffer", "dispatch", launches=launches)
    trial.holds_bytes(first, after_affine(1, 24, [3, 7] * 6))


def the_device_times_its_work(trial: Trial) -> None:
    buffer = trial.buffer(words([1] * 4096))
    launches = [trial.affine_launch(trial.affine(), buffer, 3, [4096])]
    bits = trial.driver.timer_bits
    if not bits:
        trial.refuses("timing without timestamps", "dispatch", launches=launches, timed=1)
        raise Unsupported("the queue has no timestamps")
    reply = trial.ask("dispatch", launches=launches, repeat=2, samples=3, timed=1)
    same("the samples", [len(reply[name]) for name in ("walls", "starts", "ends")], [3, 3, 3])
    moments = list(itertools.chain(*zip(reply["starts"], reply["ends"], strict=True)))
    steps = [(later - earlier) % (1 << bits) for earlier, later in itertools.pairwise(moments)]
    holds("the clock runs forwards", any(steps) and max(steps) < 1 << (bits - 1))
    trial.holds_bytes(buffer, after_affine(1, 4096, [3] * 6))


CHECKS: tuple[Check, ...] = (
    echo_keeps_every_byte,
    memory_is_reported,
    libraries_say_why_they_do_not_load,
    bad_requests_are_refused,
    ranges_outside_a_buffer_are_refused,
    buffers_are_copied_in_parts,
    fills_touch_their_range_alone,
    mappings_agree_with_copies,
    ids_are_free_again,
    a_device_that_is_not_there_is_refused,
    images_are_copied_in_parts,
    ranges_outside_an_image_are_refused,
    launches_see_each_other,
    the_device_times_its_work,
)
