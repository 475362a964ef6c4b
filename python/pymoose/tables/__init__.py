"""Named columns whose rows may be secret, in the manner of pandas. See docs/tables.md."""

from pymoose.tables.frame import Series as Series
from pymoose.tables.frame import Table as Table
from pymoose.tables.groupby import GroupBy as GroupBy
from pymoose.tables.reading import read_csv as read_csv
from pymoose.tables.releasing import read_result as read_result
from pymoose.tables.stacking import concat as concat
from pymoose.tables.summary import Summary as Summary
