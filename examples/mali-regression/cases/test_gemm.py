from pathlib import Path

KERNEL = Path(__file__).parents[3] / "cases/probes/kernels/outer_product.comp"


def test_large_tile_compiles(vulkan):
    """Mesa 25.0 needs a second or so for Mali G610. Mesa 26.2 needs minutes."""
    vulkan.compile(KERNEL, defines={"TILE": 24})
