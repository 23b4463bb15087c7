from .base import Engine as Engine
from .loading import load as load
from .loading import load_registered as load_registered
from .loading import load_uncorrected as load_uncorrected
from .loading import source_digest as source_digest
