"""Compare VPNs on a link. The command line is the public interface; every module here is private."""

__version__ = "0.1.0"
