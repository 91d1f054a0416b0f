"""Model-labelled: which causes are true of each faulty kernel."""

#: These only describe what the output shows, or how the kernel failed, and are checked as they are made.
DESCRIPTIONS = (
    "wrong values", "wrong dtype", "wrong shape", "only the tail", "holds one value", "fixed distance",
    "only the indices", "outside its view", "changed its input", "the kernel raised", "returned a wrong one",
)  # fmt: skip

_UNWRITTEN, _ZERO, _FLUSH = "never written", "sign of zero", "flushed to zero"

#: For the kernels whose fault has a model: its cause, and then any other that is true of the kernel.
CAUSES = {
    "an output below its input is taken to overlap it": [_UNWRITTEN],
    "last element unwritten": [_UNWRITTEN],
    "only sets the true ones": [_UNWRITTEN],
    "a stale buffer from 634,880 elements on": ["fixed distance"],
    "a double buffer is reused too soon": ["fixed distance"],
    "writes past the end": ["outside its view"],
    "writes before the start": ["outside its view"],
    "output padded to a block": ["outside its view"],
    "one element too many": ["outside its view"],
    "changes its input": ["changed its input"],
    "sorts its input": ["changed its input"],
    "wraps indices in place": ["changed its input"],
    "truncates": ["truncation"],
    "truncates bfloat16": ["truncation"],
    "truncates in the tail": ["truncation"],
    "large tensors truncate": ["truncation"],
    "lowers negative whole numbers": ["lowered by one"],
    "loses -0": [_ZERO],
    "loses -0 in the tail": [_ZERO],
    "short cut when all are small": [_ZERO],
    "-0 lost by adding": [_ZERO],
    "through int32": ["through int32", "saturation"],
    "NaN becomes 0": ["NaNs became 0"],
    "saturates": ["saturation"],
    "infinity saturates": ["saturation"],
    "infinities clamped": ["saturation"],
    "uint32 saturates as signed": ["saturation"],
    "lowest int16 is clamped": ["saturation"],
    "flushes subnormals": [_FLUSH, _ZERO],
    "float64 through float32": ["narrowed to 32"],
    "int64 narrowed to int32": ["narrowed to 32"],
    "64 bits narrowed to 32": ["narrowed to 32"],
    "low word of int64": ["narrowed to 32"],
    "int64 through float64": ["through float64"],
    "compares int64 as float64": ["through float64"],
    "int32 through float32": ["through float32"],
    "compares as float32": ["through float32", _FLUSH],
    "bfloat16 through float16": ["through float16"],
    "does nothing": ["unchanged"],
    "works on a dense copy": ["unchanged"],
    "x < 0": ["this is x < 0,"],
    "x < 0 for float64": ["this is x < 0,"],
    "x < 0 in the tail": ["this is x < 0,"],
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
    "first tuple only": ["first tuple"],
    "negative used as is": ["as they are"],
    "negatives wrapped only for int32": ["as they are"],
    "negative clamped": ["clamped to 0"],
    "NaNs quieted": ["quieted"],
}

#: Kernels whose fault has no model, but which do behave as a model says on some or all inputs.
SIDE_EFFECTS = {
    "output strides ignored": [_UNWRITTEN],
    "strides of an out that is not bool ignored": [_UNWRITTEN],
    "accumulates into out": [_UNWRITTEN, "bits of NaNs"],
    "tail block lost": [_ZERO],
    "rounds x - 0.5": [_ZERO],
    "adds an epsilon first": [_FLUSH],
    "through int64": ["saturation"],
    "all strides 0 mishandled": ["inverted"],
    "overlapping windows mishandled": ["inverted"],
    "a unit axis with an odd stride mishandled": ["inverted"],
}


def modelled_cause(name):
    return CAUSES.get(name.split(": ", 1)[1], [None])[0]


def is_true(name, cause):
    fault = name.split(": ", 1)[1]
    return any(
        words in cause for words in (*DESCRIPTIONS, *CAUSES.get(fault, ()), *SIDE_EFFECTS.get(fault, ()))
    )
