"""Every module here lists its workloads in `WORKLOADS`."""

import importlib
import pkgutil

WORKLOADS = {
    workload.name: workload
    for module in pkgutil.iter_modules(__path__)
    for workload in importlib.import_module(f"{__name__}.{module.name}").WORKLOADS
}
