"""Tables before they are frames. A frame takes long to make, so many tables are joined first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayeslin._base.values import Array

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Table:
    index_name: str
    names: Sequence[str]
    columns: dict[str, Array]

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.columns, index=pd.Index(self.names, name=self.index_name))

    def column(self, name: str) -> Array:
        return self.columns[name] if name in self.columns else np.full(len(self.names), np.nan)


def by_response(tables: Mapping[str, Table]) -> pd.DataFrame:
    """One frame, whose index has the response first."""
    import pandas as pd

    parts = list(tables.values())
    responses = [response for response, table in tables.items() for _ in table.names]
    names = [name for table in parts for name in table.names]
    index = pd.MultiIndex.from_arrays([responses, names], names=["response", parts[0].index_name])
    keys = dict.fromkeys(key for table in parts for key in table.columns)
    return pd.DataFrame(
        {key: np.concatenate([t.column(key) for t in parts]) for key in keys}, index
    )
