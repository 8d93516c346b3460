"""Messages that look like failures, and that working programs print too."""

from harness.triage.rule import Harmless

HARMLESS = (
    Harmless("ggml-org/llama.cpp#8437", [r"the vulkan spec states: .{0,900}?(?:\(https?:|$)"]),
    Harmless(
        "ggml-org/llama.cpp#25773",
        [
            r"tu: error: .{0,200}?(?:incompatible_driver|initialization_failed)\)",
        ],
    ),
    Harmless(
        "KhronosGroup/Vulkan-Loader#1937",
        [
            r"terminator_createinstance: .{0,300}?skipping (?:this driver|icd)",
            r"loader_(?:scanned_icd_add|icd_scan): .{0,200}",
            r"\[loader message\].{0,200}?(?:wrong elf class|(?:skipping|ignoring) )",
            # One driver of many. If none is left, the loader says so without naming a file.
            r"\[loader message\].{0,200}?\w\.(?:so|json)\b.{0,200}",
            r"beignet-opencl-icd: no supported gpu found",
            r"(?:libegl warning|mesa-loader|mesa: error: zink): .{0,200}",
        ],
    ),
    # Legends, help texts and the names of tests speak of failures that have not happened.
    Harmless(
        "CNugteren/CLBlast#149",
        [
            r"^ {0,12}[^\d\s] -> .{0,200}",
            r"^ {0,12}--?[a-z][^:]{0,50}?  [a-z].{0,300}",
            r"\[ {1,7}(?:ok|run) {1,6}\] \S{1,200}",
            r"^-- (?:performing|could not find|looking for|check|not ).{0,300}",
            r"^test \S{1,200} \.\.\. ok$",
        ],
    ),
    Harmless(
        "DenisovAV/flutter_gemma#270",
        [
            r"\w{1,9} sampler (?:not available|unavailable)",
            r"falling back to cpu sampling",
            r"(?:could not load shared library|dlopen failed).{0,300}?"
            r"liblitert(?:topk|compilerplugin)",
        ],
    ),
    Harmless(
        "google-ai-edge/LiteRT-LM#2211",
        [r"liblitert(?:topk|compilerplugin)\w{0,30}\.so:\s{0,9}$"],
        following="dlopen",
    ),
    Harmless("inducer/pyopencl#407", [r"error: program not built!"]),
    Harmless(
        "Oblomov/clinfo#46",
        [
            r"cl\w{1,30}\(null, .{0,100}",
            r"<\w{1,40}:\d{1,5}: get [^>]{1,100}: error -\d{1,4}>",
        ],
    ),
    Harmless(
        "opencv/opencv#15586",
        [
            r"opencl program build log: (?:dnn/dummy|dummy \(dnn\))(?: status \S{1,6} \w{1,40})?",
            r"error[^']{0,80}['\"]-cl-no-subgroup-ifp",
        ],
        following="^status -|build_program_failure|^-cl-|^error",
    ),
    Harmless(
        "ggml-org/llama.cpp#7130",
        [r"failed to allocate pinned memory\.\s{0,9}$"],
        following="^(?!.{0,40}no suitable memory type)",
    ),
    Harmless(
        "ggml-org/llama.cpp#8455",
        [
            r"\): not supported \[",
            r"failed to allocate graph, reserving",
            r"cannot reallocate multi buffer graph automatically",
            r"failed to decode with temperature",
            r"load_backend: failed to find .{0,200}",
            r"preferred buffer type \w{1,30}, using cpu instead",
        ],
    ),
    Harmless("darktable-org/darktable#20050", [r"could not .{1,200}: cl_success\s{0,9}$"]),
    Harmless("apache/tvm#16108", [r"warning: requested max\w{1,40} exceeds limit"]),
    Harmless(
        "ggml-org/llama.cpp#9271",
        [
            r"failed to allocate (?:[\d.]{1,12} mi?b of )?pinned memory"
            r"(?::? \(.{1,150}?\)|: [a-z ]{1,30})?",
            r"failed to mlock .{0,100}?(?:cannot allocate|out of) memory",
        ],
    ),
    Harmless("ARM-software/ComputeLibrary#846", [r"can't find valid mali gpu"]),
    Harmless("ggml-org/llama.cpp#24284", [r"cuda: info: .{0,300}"]),
    Harmless("intel/external-mesa#81", [r"failed to create .{1,200}? for shader cache"]),
    Harmless(
        "ggml-org/llama.cpp#28635",
        [
            r"(?:[=!]= ?|case |#define |return )(?:cl|vk|gl|egl)_(?!success)\w{4,60}",
            r"\b(?:if you|avoid|prevent|in case of|may|might|risk of) [\w ]{0,30}out of memory",
            r"-critical \*\*: .{0,200}",
        ],
    ),
    # Android's window system tries formats and configurations until one fits.
    Harmless(
        "daodao97/chatmcp#77",
        [
            r"failed to allocate \(\d{1,2} x \d{1,2}\)",
            r"eglgetconfigattrib.{0,100}",
            r"validate_display:\d{1,4} error 3008 \(egl_bad_display\)",
            r"gralloc\d?\b[^<]{0,200}(?<!\.so)$",
            r"(?:openglrenderer|\bhwui)[ :(][^<]{0,100}"
            r"(?:failed to (?:choose|initialize)|unable to match)",
        ],
    ),
    Harmless(
        "immich-app/immich#8353",
        [r"could not load ann shared libraries.{0,100}"],
        following="libmali",
    ),
    # It looks for a GPU whatever was asked for. A task that needs one fails in other words.
    Harmless("google-ai-edge/mediapipe#5120", [r"\] gpu supp?ort is not available: .{0,400}"]),
    Harmless("google-ai-edge/LiteRT-LM#1448", [r"dispatch (?:library directory|api).{0,100}"]),
)
