"""The parts that learners are built from. All that this package exports is public: see docs/api-rl.md."""

import lazy_loader

# The names are in __init__.pyi. Each is imported on first use, so that options can be listed without torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
