"""Publish from sensitive data under differential privacy, and prove what was spent."""

import lazy_loader

from dprelease import checkout as _checkout

__version__ = "0.1.0"

_checkout.find_outer_packages()
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
