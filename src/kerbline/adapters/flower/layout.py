"""Between Flower's named arrays and the flat vector that the defence examines."""

from collections.abc import Mapping, Sequence

import numpy as np
from flwr.app import Array, ArrayRecord

from kerbline.errors import InputError
from kerbline.federated.updates import Weights

Arrays = Mapping[str, np.ndarray]

REAL = "biuf"  # NumPy's kinds


class MisfitError(Exception):
    """A client's arrays cannot be a version of the model. The message says why."""


class Layout:
    """A round's global model. Its finite floating-point arrays are weights, and the rest, such as
    counters and masks, are buffers."""

    def __init__(self, record: ArrayRecord) -> None:
        arrays = {key: array.numpy() for key, array in record.items()}
        floats = {k: a for k, a in arrays.items() if a.dtype.kind == "f" and np.isfinite(a).all()}
        if not floats or any(array.dtype.kind not in REAL for array in arrays.values()):
            raise InputError(
                "The model needs finite floating-point weights, and real numbers only."
            )
        self.forms = {key: (array.shape, array.dtype) for key, array in arrays.items()}
        self.buffers = {key: array for key, array in arrays.items() if key not in floats}
        ends = np.cumsum([array.size for array in floats.values()])
        self.spans = {
            key: slice(end - array.size, end)
            for (key, array), end in zip(floats.items(), ends, strict=True)
        }
        precision = np.result_type(np.float32, *{array.dtype for array in floats.values()})
        self.weights = np.concatenate([a.ravel() for a in floats.values()], dtype=precision)

    def read(self, record: ArrayRecord) -> tuple[Weights, Arrays]:
        """How a client changed the weights, and its buffers."""
        if odd := record.keys() ^ self.forms.keys():
            raise MisfitError(f"its keys differ from the model's, as at {min(odd)!r:.80}")
        change = np.empty_like(self.weights)
        with np.errstate(over="ignore", invalid="ignore"):
            for key, span in self.spans.items():
                np.subtract(self._array(record, key).ravel(), self.weights[span], out=change[span])
            if not np.isfinite(change @ change):
                raise MisfitError("it holds NaN, infinity or numbers too large to measure")
            return change, {key: self._array(record, key) for key in self.buffers}

    def record(self, weights: Weights, buffers: Sequence[Arrays] = ()) -> ArrayRecord:
        """Each buffer is the median of those given, which no minority can move far."""
        record = ArrayRecord()
        for key, (shape, dtype) in self.forms.items():
            if key in self.spans:
                values = weights[self.spans[key]].reshape(shape)
            else:
                each = np.sort([own[key] for own in buffers or [self.buffers]], axis=0)
                values = each[(len(each) - 1) // 2]
            record[key] = Array(np.asarray(values, dtype))
        return record

    def _array(self, record: ArrayRecord, key: str) -> np.ndarray:
        shape, dtype = self.forms[key]
        try:
            # What an Array says of its shape and type need not be true of its bytes.
            array = record[key].numpy()
            real = array.dtype.kind in REAL
        except Exception as error:  # NumPy has many ways to fail on a stranger's bytes
            raise MisfitError(f"its '{key}' cannot be read") from error
        if not real or array.shape != shape:
            raise MisfitError(f"its '{key}' is not an array of real numbers with the shape {shape}")
        return array.astype(dtype, copy=False)
