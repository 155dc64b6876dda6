"""What a model costs. `docs/reference/figures.md` defines each figure. One that cannot be known is None."""

from vgf_adapter.analysis.cost.figures import Cost
from vgf_adapter.analysis.cost.totals import EntryCost, ModelCost

__all__ = ["Cost", "EntryCost", "ModelCost"]
