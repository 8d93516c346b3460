"""OpenCL's names for features."""

from collections.abc import Set

_SUBGROUPS = "cl_khr_subgroups __opencl_c_subgroups cl_intel_subgroups"

SHORT = {
    "fp16": "cl_khr_fp16",
    "fp64": "cl_khr_fp64 __opencl_c_fp64",
    "bf16": "cl_intel_bfloat16_conversions",
    "int8": "CL_VERSION_1_0",
    "int16": "CL_VERSION_1_0",
    "int64": "__opencl_c_int64 cles_khr_int64",
    "storage8": "CL_VERSION_1_1 cl_khr_byte_addressable_store",
    "storage16": "CL_VERSION_1_1 cl_khr_byte_addressable_store",
    "images": "CL_DEVICE_IMAGE_SUPPORT",
    "images3d": "CL_DEVICE_IMAGE3D_MAX_WIDTH",
    "image3d_writes": "cl_khr_3d_image_writes __opencl_c_3d_image_writes",
    "image_from_buffer": "cl_khr_image2d_from_buffer",
    "subgroups": _SUBGROUPS,
    "subgroup_vote": _SUBGROUPS,
    "subgroup_arithmetic": _SUBGROUPS,
    "subgroup_ballot": "cl_khr_subgroup_ballot",
    "subgroup_shuffle": "cl_khr_subgroup_shuffle",
    "subgroup_shuffle_relative": "cl_khr_subgroup_shuffle_relative",
    "subgroup_clustered": "cl_khr_subgroup_clustered_reduce",
    "subgroup_extended_types": "cl_khr_subgroup_extended_types",
    "subgroup_size_control": "cl_intel_required_subgroup_size cl_qcom_reqd_sub_group_size",
    "non_uniform_groups": (
        "CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT cl_arm_non_uniform_work_group_size"
    ),
    "timestamps": "CL_QUEUE_PROFILING_ENABLE",
    "dot_product": "cl_khr_integer_dot_product",
    "int64_atomics": "cl_khr_int64_base_atomics",
    "float_atomics": "__opencl_c_ext_fp32_global_atomic_add",
    "spirv": "cl_khr_il_program CL_DEVICE_IL_VERSION",
}
"""Any one of the names will do."""

_OTHERS = {
    "cl_khr_": """create_command_queue command_buffer depth_images device_uuid egl_event egl_image
        expect_assume extended_async_copies extended_bit_ops extended_versioning external_memory
        external_semaphore gl_depth_images gl_event gl_sharing global_int32_base_atomics icd
        global_int32_extended_atomics initialize_memory int64_extended_atomics kernel_clock
        local_int32_base_atomics local_int32_extended_atomics mipmap_image mipmap_image_writes
        pci_bus_info priority_hints semaphore spir srgb_image_writes subgroup_named_barrier
        subgroup_non_uniform_arithmetic subgroup_non_uniform_vote subgroup_rotate throttle_hints
        suggested_local_work_size terminate_context work_group_uniform_arithmetic d3d10_sharing
        d3d11_sharing""",
    "__opencl_c_": """atomic_order_acq_rel atomic_order_seq_cst atomic_scope_all_devices images
        atomic_scope_device device_enqueue generic_address_space pipes read_write_images
        integer_dot_product_input_4x8bit integer_dot_product_input_4x8bit_packed
        program_scope_global_variables work_group_collective_functions""",
    "CL_VERSION_": "1_2 2_0 2_1 2_2 3_0 3_1",
}


def known() -> frozenset[str]:
    others = (prefix + name for prefix, names in _OTHERS.items() for name in names.split())
    return frozenset(others).union(*(names.split() for names in SHORT.values()))


def short_names(own: Set[str]) -> set[str]:
    """The short names that a device with these features has earned."""
    return {name for name, any_of in SHORT.items() if own & set(any_of.split())}
