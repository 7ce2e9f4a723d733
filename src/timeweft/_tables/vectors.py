"""Columns of fixed-length vectors, as the numbers in them."""

from .._errors import AlignError
from .._kernels import Column
from .._time.units import Array
from .values import array_column, as_numbers


def as_matrix(column: Column) -> tuple[Array, Array | None] | None:
    """Values and nulls shaped (rows, length), over the same memory where that allows.

    None unless the column holds vectors of numbers, all of one length.
    """
    library = column.library
    found = library.vector_items(column.native) if column.type.dtype is None else None
    if found is None or not found[1]:
        return None
    try:
        items = as_numbers(library.column(found[0]))
    except AlignError:
        return None
    assert items.data is not None
    shape = len(column), found[1]
    return items.data.reshape(shape), None if items.mask is None else items.mask.reshape(shape)


def vector_parts(column: Column) -> list[Column] | None:
    """A column for each place in the vectors."""
    found = as_matrix(column)
    if found is None:
        return None
    data, nulls = found
    masks = [None] * data.shape[1] if nulls is None else nulls.T.copy()
    return [array_column(part, mask) for part, mask in zip(data.T, masks)]
