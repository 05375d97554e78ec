"""Turns a failure of the Hugging Face hub into a refusal. Retries are its library's business."""

import contextlib
from collections.abc import Iterator

from huggingface_hub import errors

from videotext.errors import InputError


class AbsentFileError(InputError):
    """The repository answered, and has no such file."""


@contextlib.contextmanager
def explained(wanted: str, other_way: str) -> Iterator[None]:
    """The refusal names what was `wanted`, the library's reason, a remedy and the `other_way`."""
    try:
        yield
    except (OSError, errors.HTTPError, errors.HFValidationError) as error:
        # The library reports any request that failed as a file that its cache lacks.
        is_wrapper = isinstance(error, errors.LocalEntryNotFoundError)
        cause = error.__cause__ if is_wrapper and error.__cause__ else error
        reason = " ".join(str(cause).split()).rstrip(".") or type(cause).__name__
        kind = AbsentFileError if isinstance(cause, errors.RemoteEntryNotFoundError) else InputError
        raise kind(
            f"{wanted} could not be had from the Hugging Face hub: {reason}. "
            f"{_remedy(cause)}, or {other_way}."
        ) from None


def _remedy(cause: BaseException) -> str:
    match cause:
        case errors.GatedRepoError():
            return "Accept its terms on its page and run `hf auth login`"
        case (
            errors.RepositoryNotFoundError()
            | errors.RevisionNotFoundError()
            | errors.RemoteEntryNotFoundError()
            | errors.HFValidationError()
        ):
            return "Check the name"
    return "Try again, which keeps the files that are finished"
