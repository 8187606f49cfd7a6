"""Compare VPNs on a link. These names and the command line are public; every module here is private."""

__version__ = "0.1.0"
__all__ = ["Error", "Results", "compare", "load", "run"]

TYPE_CHECKING = False  # Importing `typing` for it would take longer than all the rest.
if TYPE_CHECKING:
    from vpnbench._api import Results, compare, load, run
    from vpnbench.errors import Error
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"{__name__}.{'errors' if name == 'Error' else '_api'}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
