"""Model-labelled: what is true of each faulty kernel. Any other cause than `wrong values` is false."""

_UNWRITTEN, _ZERO, _FLUSH, _STRIDES = (
    "never written:",
    "sign of zero",
    "flushed to zero",
    "strides were ignored",
)
_STRAY, _DISTANCE, _UNCHANGED, _RAISED = (
    "outside its view",
    "fixed distance",
    "unchanged",
    "the kernel raised",
)
_ONE_VALUE, _TAIL, _INDICES, _NOT_IN_ROW = (
    "holds one value",
    "only the tail",
    "only the indices",
    "not in its row",
)
_OUTSIDE = "outside its axis"

#: For the faults that docs/failures.md lists: the cause that they must get, and then any other that is true.
MODELLED = {
    "an output below its input is taken to overlap it": [_UNWRITTEN],
    "last element unwritten": [_UNWRITTEN],
    "only sets the true ones": [_UNWRITTEN],
    "a stale buffer from 634,880 elements on": [_DISTANCE, _INDICES],
    "a double buffer is reused too soon": [_DISTANCE, _INDICES],
    "writes past the end": [_STRAY],
    "writes before the start": [_STRAY],
    "output padded to a block": [_STRAY],
    "one element too many": [_STRAY],
    "gaps between rows rewritten": [_STRAY],
    "changes its input": ["changed its input"],
    "sorts its input": ["changed its input"],
    "wraps indices in place": ["changed its input"],
    "input strides ignored": [_STRIDES],
    "output strides ignored": [_STRIDES, _STRAY],
    "strides ignored": [_STRIDES, _STRAY, "returned a wrong one"],
    "index strides ignored": [_STRIDES, _RAISED],
    "integer short cut ignores strides": [_STRIDES],
    "strides of the fifth axis on ignored": [_STRIDES],
    "strides of an out that is not bool ignored": [_STRIDES, _STRAY],
    "truncates": ["truncation"],
    "truncates bfloat16": ["truncation"],
    "truncates in the tail": ["truncation", _TAIL],
    "large tensors truncate": ["truncation"],
    "lowers negative whole numbers": ["lowered by one"],
    "loses -0": [_ZERO],
    "loses -0 in the tail": [_ZERO],
    "short cut when all are small": [_ZERO],
    "-0 lost by adding": [_ZERO],
    "through int32": ["through int32"],
    "NaN becomes 0": ["NaNs became 0"],
    "saturates": ["saturation"],
    "infinity saturates": ["saturation"],
    "infinities clamped": ["saturation"],
    "uint32 saturates as signed": ["saturation"],
    "lowest int16 is clamped": ["saturation", _ONE_VALUE],
    "flushes subnormals": [_FLUSH, _ZERO],
    "float64 through float32": ["through float32"],
    "int64 narrowed to int32": ["narrowed to 32"],
    "64 bits narrowed to 32": ["narrowed to 32"],
    "low word of int64": ["narrowed to 32"],
    "int64 through float64": ["through float64"],
    "compares int64 as float64": ["through float64"],
    "int32 through float32": ["float32"],
    "compares as float32": ["through float32"],
    "bfloat16 through float16": ["through float16"],
    "does nothing": [_UNCHANGED],
    "works on a dense copy": [_UNCHANGED],
    "last element skipped": [_UNCHANGED],
    "scalars skipped": [_UNCHANGED],
    "passes through from 2**51": [_UNCHANGED],
    "x < 0": ["x < 0,"],
    "x < 0 for float64": ["x < 0,"],
    "x < 0 in the tail": ["x < 0,", _TAIL],
    "x <= 0": ["x <= 0"],
    "NaN is never negative": ["sign of NaNs"],
    "unsigned read as signed": ["read as signed"],
    "true is 0xFF": ["another byte"],
    "upper median": ["upper median"],
    "upper median of two": ["upper median"],
    "NaN sorted last": ["sorted last"],
    "compares floats as signed bits": ["as signed bits"],
    "uint8 read as int8": ["as signed bits"],
    "-0 sorts before +0": ["choice among ties"],
    "last NaN": ["choice among ties"],
    "NaN found by a sum": [_NOT_IN_ROW],
    "8-bit indices": [_INDICES],
    "16-bit indices": [_INDICES],
    "float16 indices": [_INDICES, _OUTSIDE],
    "float32 indices": [_INDICES, "rounded to float32"],
    "index within its tile": [_INDICES],
    "position found by closeness": [_INDICES],
    "first tuple only": ["first tuple"],
    "negative used as is": ["as they are"],
    "negatives wrapped only for int32": ["as they are"],
    "negative clamped": ["clamped to 0"],
    "NaNs quieted": ["quieted"],
}

_LOSE_THEIR_END = (
    "16-bit count of blocks", "16-bit element count", "last chunk lost at three times a power of two",
    "last chunk lost at an exact multiple", "tail block lost", "remainder of a core split lost",
    "a tail of one is lost", "large integers lose their last block", "many tuples of wide slices lost",
    "long rows lost after 32 of them", "slices cut at the buffer size",
)  # fmt: skip
_GIVE_ANOTHER_SHAPE = (
    "scalar becomes a vector", "unit axes squeezed", "keepdim ignored", "keepdim squeezes other unit axes",
    "dim 5 taken for dim 4", "scalar result becomes a vector", "batch axes flattened",
)  # fmt: skip
# They invert the bits of such an input.
_MISREAD = (
    "all strides 0 mishandled", "overlapping windows mishandled", "a unit axis with an odd stride mishandled",
)  # fmt: skip

#: What can be seen of the other faults.
SEEN = {
    **{fault: [_ONE_VALUE, _TAIL, _INDICES] for fault in _LOSE_THEIR_END},
    **{fault: ["wrong shape"] for fault in _GIVE_ANOTHER_SHAPE},
    **{fault: ["inverted", _NOT_IN_ROW, _ONE_VALUE] for fault in _MISREAD},
    **{fault: [_RAISED] for fault in ("rank 8 refused", "empty refused", "scalar refused")},
    "exactly 256 repeats wrap to none": [_ONE_VALUE, _INDICES],
    "fewer elements than cores": [_ONE_VALUE, _INDICES],
    "one element lost at each seam between cores": [_INDICES],
    "integers cleared": [_ONE_VALUE],
    "input offset ignored": [_DISTANCE, _NOT_IN_ROW],
    # For some layouts these read just what a kernel with no strides does.
    "stride 0 read as 1": [_STRIDES, _NOT_IN_ROW],
    "outer axes taken for contiguous": [_STRIDES, _NOT_IN_ROW],
    "16-bit strides": [_NOT_IN_ROW],
    "magic number": [_UNCHANGED],
    "cache keyed on the first coordinate": [_DISTANCE],
    # An or with what was there sets all bits. On bools it is the kernel that only sets the true ones.
    "accumulates into out": [_ONE_VALUE, _UNWRITTEN, _OUTSIDE],
    "integers returned as floats": ["wrong dtype"],
    "int32 indices": ["wrong dtype"],
    "negative dim means last": ["wrong shape", _RAISED],
    "bool copied": [_ONE_VALUE],
    "always true": [_ONE_VALUE],
}


def modelled_cause(name):
    return MODELLED.get(name.split(": ", 1)[1], [None])[0]


def false_claims(name, summary):
    """The causes, and the mistakes that are said to fit, that are not true of this kernel."""
    fault = name.split(": ", 1)[1]
    true = ["wrong values", *MODELLED.get(fault, ()), *SEEN.get(fault, ())]
    reports = [failure.report for failure in (*summary.failures, *summary.smallest)]
    claims = {claim for report in reports for claim in (*report.causes, *report.fits)}
    return sorted(claim for claim in claims if not any(words in claim for words in true))
