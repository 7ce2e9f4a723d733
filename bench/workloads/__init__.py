"""Every module here lists its workloads in `WORKLOADS`."""

import importlib
import pkgutil

MODULES = {
    found.name: importlib.import_module(f".{found.name}", __name__)
    for found in pkgutil.iter_modules(__path__)
}
WORKLOADS = {own.name: own for module in MODULES.values() for own in module.WORKLOADS}
