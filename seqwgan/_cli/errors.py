"""The errors that a command prints without a traceback."""

from seqwgan._errors import UserError
from seqwgan.models.rnn import BackendUnavailableError

USER_ERRORS = (UserError, BackendUnavailableError, OSError, MemoryError)
