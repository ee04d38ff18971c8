"""Fill docs/reference.md from the docstrings and the commands' help. Run it as `make reference`.

Whatever stands between `<!-- built: NAMES -->` and `<!-- end -->` is replaced. The rest of the
page is written by hand.
"""

import inspect
import re
from collections import defaultdict
from enum import EnumType
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import get_args, get_origin

from typer.models import ArgumentInfo

import bayeslin as bl
from bayeslin._base.settings import Setting
from bayeslin._cli.commands import app

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"
BUILT = re.compile(r"<!-- built: (.*?) -->\n.*?<!-- end -->", re.S)


def public_names():
    names = [name for name in bl.__all__ if name != "plot"]
    return names + [f"{m}.{name}" for m in ("plot", "sklearn") for name in getattr(bl, m).__all__]


def prose(value):
    """A docstring's paragraphs and its arguments, each on one line. The example is left out."""
    paragraphs, items = [], []
    for block in inspect.cleandoc(value.__doc__).split("\n\n"):
        if block.startswith(("Args:", "Attributes:")):
            for item in re.split(r"\n    (?=\S)", block)[1:]:
                names, text = " ".join(item.split()).split(": ", 1)
                items.append(f"- `{names.replace(', ', '`, `')}`: {text}")
        elif not block.startswith(">>>"):
            paragraphs.append(" ".join(block.split()))
    return " ".join(paragraphs), items


def arguments(function):
    """With defaults, and without annotations, which print differently in each Python."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare)).replace("'", '"')


def members(kind):
    """Name → function, for the public methods and properties that bayeslin itself defines."""
    found = {}
    for owner in kind.__mro__:
        for name, value in vars(owner).items():
            is_property = isinstance(value, property | cached_property)
            function = getattr(value, "fget", None) or getattr(value, "func", None)
            function = inspect.unwrap(function if is_property else getattr(kind, name, None))
            is_own = inspect.isfunction(function) and function.__module__.startswith("bayeslin")
            if is_own and not name.startswith("_"):
                found.setdefault(name, (function, "" if is_property else arguments(function)))
    return found


def entry(name, described):
    """`described` maps each member that the page has had so far to the class that it was under."""
    value = attrgetter(name)(bl)
    is_class = inspect.isclass(value)
    head = f"**`{name}`**"
    if not is_class or issubclass(value, Setting | bl.Files) or name.startswith("sklearn."):
        head += f"`{arguments(value)}`"
    if not is_class:
        result = value.__annotations__["return"]
        if (result := getattr(result, "__name__", result)) in bl.__all__:
            head += f" → `{result}`"
    text, items = prose(value)
    shared = defaultdict(list)
    for member, (function, call) in members(value).items() if is_class else ():
        if (first := described.setdefault(function, name)) != name:
            shared[first].append(f"`{member}`")
        else:
            about, details = prose(function)
            items += [f"- `{member}{call}`: {about}", *(f"    {line}" for line in details)]
    items += [f"- As in `{first}`: {', '.join(names)}." for first, names in shared.items()]
    return "\n\n".join(filter(None, [head, text, "\n".join(items)]))


def option(parameter):
    """Its spelling and its help, from what the command declares."""
    kind, declared = get_args(parameter.annotation)
    value = "|".join(kind) if isinstance(kind, EnumType) else declared.metavar or ""
    if isinstance(declared, ArgumentInfo):
        return value + "..." * (get_origin(kind) is list), declared.help
    flags = [flag for flag in (declared.default, *declared.param_decls) if isinstance(flag, str)]
    spelling = ", ".join(flags or ["--" + parameter.name.replace("_", "-")])
    has_default = parameter.default and parameter.default is not parameter.empty
    default = f" [default: {parameter.default}]" if has_default else ""
    return f"{spelling} {value}".strip(), declared.help + default


def commands():
    """The commands; then their arguments and options, gathered by the commands that take them."""
    everything = {c.callback.__name__: c.callback for c in app.registered_commands}
    usages, takers, gathered = [], defaultdict(list), defaultdict(list)
    for name, command in everything.items():
        usage = [name]
        for parameter in inspect.signature(command).parameters.values():
            spelling, text = option(parameter)
            takers[f"- `{spelling}`: {text}"].append(name)
            if parameter.default is parameter.empty:
                usage.append(spelling.rpartition(", ")[2])
        usages.append(f"- `bayeslin {' '.join(usage)}`: {prose(command)[0]}")
    for line, names in takers.items():
        gathered[tuple(names)].append(line)
    parts = ["\n".join(usages)]
    for names in sorted(gathered, key=len, reverse=True):
        others = [name for name in everything if name not in names]
        which = "all but " * (len(others) < len(names))
        listed = ", ".join(f"`{name}`" for name in (others if which else names))
        parts += [f"**For {which}{listed}**", "\n".join(gathered[names])]
    return "\n\n".join(parts)


def built(page):
    described = {}

    def fill(match):
        parts = [commands() if n == "commands" else entry(n, described) for n in match[1].split()]
        return "\n\n".join([f"<!-- built: {match[1]} -->", *parts, "<!-- end -->"])

    return BUILT.sub(fill, page)


if __name__ == "__main__":
    PAGE.write_text(built(PAGE.read_text("utf-8")), "utf-8", newline="\n")
