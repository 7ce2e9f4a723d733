"""Every module here lists its workloads in `WORKLOADS`."""

from . import align, loader, merge_asof, shapes

MODULES = {"align": align, "shapes": shapes, "merge_asof": merge_asof, "loader": loader}
WORKLOADS = {own.name: own for module in MODULES.values() for own in module.WORKLOADS}
