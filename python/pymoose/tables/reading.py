"""Tables from the parties' files."""

import json
from collections.abc import Mapping, Sequence

from pymoose import edsl
from pymoose.computation import dtypes, placements
from pymoose.computation.dtypes import DType
from pymoose.computation.placements import Placement
from pymoose.edsl.expression import Expression
from pymoose.tables.columns import DEFAULT_DTYPE, checked_dtype, distinct, kinds_of
from pymoose.tables.contents import Contents, Rows, outline_of
from pymoose.tables.frame import Table


def read_csv(
    key: str | Expression,
    columns: Sequence[str],
    index_col: str | None = None,
    categories: Mapping[str, Sequence[str]] | None = None,
    dtype: DType = DEFAULT_DTYPE,
    placement: Placement | None = None,
    *,
    decimal: str | None = None,
) -> Table:
    """These columns of a file in a host's storage. The table stays at that host.

    `index_col` holds the ids to merge on, which are texts. `categories` lists, in public, the
    texts that a column may hold. `decimal` is the decimal mark, where the file leaves it open.
    """
    owner = placements.resolve(placement)
    if not isinstance(owner, placements.HostPlacement):
        raise ValueError(f"a file is read by its owner: pass a host, not {owner.name!r}")
    names = [name for name in distinct(columns) if name != index_col]
    kinds, dtype = kinds_of(names, categories), checked_dtype(dtype)

    def load(as_dtype: DType, **query: object) -> Expression:
        given = {name: value for name, value in query.items() if value}
        return edsl.load(key, json.dumps(given, ensure_ascii=False), as_dtype, placement=owner)

    ids = None if index_col is None else load(dtypes.uint64, select_columns=[index_col], ids=True)
    if not names:
        if ids is None:
            raise ValueError("name the columns to read, since the program is made without the file")
        return Table._of(Contents(Rows(ids, ids=ids, id_name=index_col), {}, dtype))
    texts = {name: kind for name, kind in zip(names, kinds, strict=True) if kind != "number"}
    cells = load(dtypes.float64, select_columns=names, categories=texts, decimal=decimal)
    matrix = edsl.cast(cells, dtype, owner)
    rows = Rows(outline_of(cells), ids=ids, id_name=index_col)
    return Table._of(Contents(rows, {}, dtype).holding(matrix, names, kinds))
