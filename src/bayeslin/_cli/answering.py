"""The commands' questions of a saved model, and their answers as tables or as JSON."""

from typing import Any

from bayeslin._analysis.checks.checking import Check
from bayeslin._analysis.comparison import Comparison
from bayeslin._base.errors import BayeslinError
from bayeslin._base.figures import probability
from bayeslin._cli.printing import as_json
from bayeslin._present.display import Summary
from bayeslin._results.answers.effects import Effects


def parse_at(given: list[str]) -> dict[str, list[str]]:
    """Each is COLUMN=VALUE[,VALUE...]."""
    at: dict[str, list[str]] = {}
    for text in given:
        column, is_split, values = text.partition("=")
        if not is_split:
            raise BayeslinError(f"Write --at as COLUMN=VALUE,VALUE, not {text!r}.")
        at.setdefault(column.strip(), []).extend(value.strip() for value in values.split(","))
    return at


def render_effects(result: Effects, level: float, simultaneous: bool, json: bool) -> str:
    summary = result._summary(level, simultaneous)
    if not json:
        return summary.text()
    columns = result._columns(level, simultaneous)
    columns = {
        "estimate": columns.pop(next(iter(columns)))
    } | columns  # as a coefficient's is named
    answers = [
        {"name": name, **{key: values[i] for key, values in columns.items()}}
        for i, name in enumerate(result.names)
    ]
    return as_json(_described(summary) | {"level": level, "answers": answers})


def render_test(table: Any, json: bool) -> str:
    (row,) = table.to_dict("records")
    if json:
        return as_json(row)
    freedom = f"{row['df']} and {row['denominator_df']:.4g} degrees of freedom"
    facts = {"Of": table.index[0], "F": f"{row['F']:.4g}, on {freedom}", "p": probability(row["p"])}
    return Summary(f"{row['test']} test that all are zero", facts).text()


def render_check(result: Check, json: bool) -> str:
    if not json:
        return repr(result)
    found = {"level": result.level, "coverage": result.coverage, "findings": result.findings}
    return as_json(found | {"notes": result._notes, "groups": result.table().to_dict("records")})


def render_comparison(result: Comparison, json: bool) -> str:
    if not json:
        return repr(result)
    models = result.table().reset_index().to_dict("records")
    return as_json({"models": models, "notes": result._notes})


def _described(summary: Summary) -> dict[str, Any]:
    return {"title": summary.title} | {key.lower(): text for key, text in summary.facts.items()}
