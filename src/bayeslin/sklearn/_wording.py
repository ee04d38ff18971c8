"""The verbs' messages, in terms of an estimator's own parameters."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from bayeslin._base.errors import BayeslinError, holding_warnings, warn

# A pattern in a verb's message → what an estimator says in its place.
SHARED = {
    r"\bintercept=": "fit_intercept=",
    r"\bThe counts add": "The values of sample_weight add",
    r"For relative precisions, use weights=\.": "Rescale sample_weight, which counts rows.",
    r" \(--[a-z][^)]*\)|, or --[a-z-]+": "",
    r"a number, a column name, or": "a number, a splitter, or",
}
# For an estimator that has neither prior= nor noise=.
PENALISED = {
    r"(?i)\buse prior=Shrink\(\)[^\n]*": "use a penalty above 0, or BayesianRegressor.",
    r"\. use a penalty": ". Use a penalty",
    r"a penalty or a (Normal )?prior": "a penalty above 0",
    r"To start from the prior alone[^\n]*": "Add rows.",
}


@contextmanager
def in_own_words(words: Mapping[str, str]) -> Iterator[None]:
    def reworded(message: str) -> str:
        for pattern, wording in words.items():
            message = re.sub(pattern, wording, message)
        return message

    try:
        with holding_warnings() as held:
            yield
    except BayeslinError as error:
        error.args = (reworded(str(error)),)
        raise
    for message in held:
        warn(reworded(message))
