"""A TTK plugin: pass it with --plugin. See docs/files.md."""

from npuref.testing.ttk import Floor, GatherNd, InplaceFloor, MedianDim, Signbit  # noqa: F401

# TTK finds this by parsing the file, so it must stay a literal.
__spec__ = {
    "floor": "Floor",
    "signbit": "Signbit",
    "gather_nd": "GatherNd",
    "aclnnFloor": "Floor",
    "aclnnInplaceFloor": "InplaceFloor",
    "aclnnSignbit": "Signbit",
    "aclnnMedianDim": "MedianDim",
    "aclnnGatherNd": "GatherNd",
}
