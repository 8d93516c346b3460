"""Faults, watchdogs and wrong results while kernels run, whatever the framework."""

from harness.results.cell import Outcome
from harness.triage import advice
from harness.triage.rule import (
    API,
    CANNOT,
    EXECUTION,
    OVER,
    Rule,
)

_KERNEL = (
    r"(?:\b(?:mali|kgsl|adreno|msm\w{0,4}|panfrost|panthor|lima|v3d|etnaviv-gpu|amdgpu|i915"
    r"|nouveau)"
    r" (?:kgsl-3d\d|[\da-f]{4,12}[.:][\w.:,-]{1,30}):|\bpvr_k:|\[galcore\]:).{0,120}?"
)
"""How a GPU's driver in the kernel begins its lines."""

RULES = (
    Rule(
        "ggml-org/ggml#1420",
        EXECUTION,
        advice.LOST,
        [
            r"gpu syncpoint deadlock",
            r"\bgpu (?:hang|hung|lockup|timeout|sched timeout|watchdog)\b(?! ?= ?\d)",
            rf"{_KERNEL}(?:\bhang\b|\bhung\b|timed out|(?:job|timer|preemption) time ?out"
            r"|ring reset|failed to respond|did not complete)",
            r"resetting gpu for hang",
            r"hangcheck (?:detected|recover)",
            r"job hard-stopped",
            r"job has been on the gpu for too long",
            r"ring [\w.]{1,16} timeout",
            r"fence expiration time out",
            r"waiting for fences timed out",
        ],
        outcome=Outcome.HANG,
    ),
    Rule(
        "google-ai-edge/LiteRT-LM#2338",
        EXECUTION,
        advice.LOST,
        [
            r"timeout was reached while reading back",
            r"(?:timed? ?out|timeout) (?:while )?waiting (?:for|on) (?:the |a )?"
            r"(?:gpu|fence|queue)",
        ],
        outcome=Outcome.HANG,
    ),
    Rule(
        "leetvr/hotham#263",
        EXECUTION,
        advice.LOST,
        [
            r"ioctl_kgsl_(?:gpu_command|submit_commands|device_waittimestamp|ringbuffer_issue)"
            r"\w{0,12}\) failed(?!: errno 110)",
            r"<log_gpu_snapshot:",
            r"drm_intel_gem_bo_context_exec\(\) failed",
        ],
        outcome=Outcome.CRASH,
    ),
    Rule(
        "ROCKNIX/distribution#2366",
        EXECUTION,
        advice.LOST,
        [
            rf"{_KERNEL}(?:(?<![a-z])fault\b|cs_fa(?:ult|tal)|mmu error|error interrupt"
            r"|experienced error)",
            r"fw_pagefault",
            r"(?:gfxhub|mmhub|gmc_v)[^:]{0,20} page fault",
            r"\bjs fault, js=",
            r"guilty lockup",
            r"illegal memory access was encountered",
            r"gpu (?:page ?)?fault",
            r"device fault (?:on|at)\b",
            r"unhandled page fault in as\d",
            r"error detected from slot",
            r"(?:soft-reset|reset to) gpu",
            r"gpu (?:was )?reset\b(?! notif)",
            r"memory access fault by gpu",
            r"nvrm: xid",
            r"group_(?:queue_)?error_(?:fatal|timeout)",
        ],
        outcome=Outcome.CRASH,
    ),
    Rule(
        "bevyengine/bevy#18769",
        EXECUTION,
        advice.LOST,
        [
            r"device (?:was |is |has been )?lost(?! callback)",
            r"\bdevicelost\b",
            r"dxgi_error_device_(?:hung|removed)",
            r"context is lost",
            r"context_lost_webgl",
            r"valid external instance reference no longer exists",
        ],
        outcome=Outcome.CRASH,
    ),
    Rule(
        "tensorflow/tensorflow#61373",
        EXECUTION,
        advice.WORKGROUP,
        [
            r"invalid work ?group size",
            rf"(?:work ?group|local work|dispatch|thread) (?:group )?(?:size|count)[^.]{{0,60}} "
            rf"(?:{OVER}|above)",
            r"dispatch group size dimension.{0,60}must be less",
        ],
    ),
    Rule(
        "DeadSix27/waifu2x-converter-cpp#257",
        EXECUTION,
        advice.EXECUTION,
        [
            rf"{CANNOT} (?:enqueue?|launch|dispatch|execut|run|submit|set|wait)"
            r"(?:e|n?ing|ting)? "
            rf"(?:the |an? |to |for )?(?:{API} |compute )?"
            r"(?:kernel|nd ?range|command buffer|queue|fence)",
            r"(?:kernel (?:launch|execution|run)|enqueue (?:nd ?range|kernel)"
            r"|queue submi(?:t|ssion))"
            r" (?:fail|error)",
            rf"{CANNOT} (?:read|write|upload|download) (?:\w{{1,9}} ){{0,3}}gpu\b",
        ],
    ),
    Rule(
        "DenisovAV/flutter_gemma#214",
        EXECUTION,
        advice.EXECUTION,
        [r"valid mapped region entry not found"],
    ),
    Rule(
        "ARM-software/armnn#86",
        EXECUTION,
        advice.WRONG,
        [
            r"not equal to tolerance",
            r"mismatched elements: [1-9]",
            r"different values at",
            r"(?:output|result)s? (?:mismatch|(?:do|does) not match|contains? nan)",
            r"tensor contains either .inf., .nan.",
            r"got nonfinite",
        ],
        outcome=Outcome.WRONG,
    ),
)
