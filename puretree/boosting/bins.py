"""The bins of a table's columns, and its cells as their codes, at about a byte each."""

from functools import cached_property

import attrs
import numpy as np

from puretree.data.binning import bin_of_each
from puretree.data.dataset import Dataset
from puretree.data.matrix import to_matrix
from puretree.records.schema import Feature
from puretree.values import Array, read_only

_CODES_IN_A_BYTE = 256


@attrs.frozen(eq=False)
class Bins:
    """Gives each cell a *code*: 0 if it is missing, or else its bin or level, from 1.

    A category has one more code, for levels that training never saw. Codes are held in two tables:
    one of bytes, and one of 32 bits for the *wide* columns, which have over 256 codes.
    """

    declared: tuple[Feature, ...]  # the columns of the training data
    features: tuple[Feature, ...]  # the same, with only the levels that were seen
    edges: tuple[Array, ...]  # the thresholds between each column's bins

    @cached_property
    def n_codes(self) -> Array:
        pairs = zip(self.features, self.edges, strict=True)
        return read_only([2 + len(feature.levels) + len(edges) for feature, edges in pairs])

    @cached_property
    def is_wide(self) -> Array:
        return read_only(self.n_codes > _CODES_IN_A_BYTE)

    @cached_property
    def positions(self) -> Array:
        """Each column's position in its table of codes.

        Bytes go from the fewest codes to the most. Coarsening leaves the first of them as they
        are, and the engine reads such columns faster when they stand together.
        """
        rank_by_size = self.n_codes.argsort(kind="stable").argsort()
        rank_among_wide = self.is_wide.cumsum() - 1
        return read_only(np.where(self.is_wide, rank_among_wide, rank_by_size))

    def encode(self, data: Dataset) -> tuple[Array, Array]:
        """The table of bytes, padded to a multiple of four columns, and that of wide codes."""
        n_wide = int(self.is_wide.sum())
        n_bytes = len(self.features) - n_wide
        byte_codes = np.zeros((len(data), (n_bytes + 3) // 4 * 4), np.uint8)
        wide_codes = np.empty((len(data), n_wide), np.int32)
        matrix = None if data.features == self.declared else to_matrix(data, self.features)
        for j in range(len(self.features)):
            column = self.column(j, byte_codes, wide_codes)
            if matrix is None:
                column[:] = self._recoding(data, j).astype(column.dtype).take(data.columns.codes[j])
            else:
                column[:] = self._codes_of_cells(matrix[:, j], j)
        return byte_codes, wide_codes

    def column(self, j: int, byte_codes: Array, wide_codes: Array) -> Array:
        """The codes of column ``j``, as a view of its table."""
        table = wide_codes if self.is_wide[j] else byte_codes
        codes: Array = table[:, self.positions[j]]
        return codes

    def _recoding(self, data: Dataset, j: int) -> Array:
        """Our code for each of the data set's own, where it has the declared columns."""
        own = data.features[j]
        seen = self.features[j]
        if own.kind != "category":
            return bin_of_each(data.columns.least_of(j), self.edges[j])
        if len(own.levels) == len(seen.levels):
            return np.arange(len(own.levels) + 1)
        unseen = len(seen.levels)
        return np.array([0, *(1 + seen.positions.get(level, unseen) for level in own.levels)])

    def _codes_of_cells(self, cells: Array, j: int) -> Array:
        """For a column of ``to_matrix``, which holds numbers or the positions of levels."""
        if self.features[j].kind == "category":
            codes = 1 + cells
        else:
            codes = 1 + self.edges[j].searchsorted(cells, "right")
        return np.where(np.isnan(cells), 0, codes)
