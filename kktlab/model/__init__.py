"""Problems and answers as the rest of kktlab sees them."""

import lazy_loader

# The names are listed in `__init__.pyi`. They load on first use, since the form is made of
# `kktlab.functions`, which in turn need `affine`.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
