"""What one piece of a log says. JSON, Python's dictionaries and plain text share one grammar."""

import re
from dataclasses import dataclass, field
from itertools import islice

from hub.metrics.bars import LARGEST_COUNT, Bar, find_bar
from hub.metrics.names import EVALUATION, STEPS, TRAINING, Kind, meaning

MOST_TOKENS = 256
_LONGEST_NAME = 96

_GROUPED = r"\d{1,3}(?:,\d{3})++(?!\d)"
_NUMBER = rf"[-+]?(?>(?:(?:{_GROUPED}|\d++)(?:\.\d++)?|\.\d++)(?:e[-+]?\d++)?|nan|inf(?:inity)?)"
_PHASE = "|".join(TRAINING + EVALUATION)
_TOKEN = re.compile(
    rf"""(?<![\w./@-]) (?:
        (?P<name> (?:learning\ |grad\ |global\ )? [a-z_][\w./@-]{{0,63}}+ )
        (?: \( (?P<mode>{_PHASE}) \) )?+
        (?P<gap> ['"]?\ ?[=:][ \t]*+ | [ \t]++ )
        (?: (?P<opening>\{{)
          | (?: tensor\(\[? | (?:np\.float\d\d|array)\( | ['"] | (?P<bracket>\[)\ *+ )?
            (?P<number>{_NUMBER})
            (?: \ ?(?:/|of)\ *+(?P<total>{_GROUPED}|\d++) )?+
            (?: \]?\ *+\[\ *+(?P<inner>\d++)/(?P<inner_total>\d++) )?+
            (?:m?s)? (?! [\w/] | [.:-]\d ) )
      | (?P<phase> {_PHASE} ) (?![\w/=-]|\.\w)
    ) | \}}""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_ANY_NUMBER = re.compile(r"\d|nan|inf", re.IGNORECASE)
# What comes next is a record or a setting: `best val loss`, `save every step`. But `5 min` is a time.
_RECORD = r"best|lowest|minimum|(?<!\d )min"
_QUALIFIER = re.compile(rf"\b(?:{_RECORD}|every):? ++(?:(?:{_PHASE}) ++)?", re.IGNORECASE)
# Printed settings, and Hugging Face's summary, whose `train_loss` is the mean of the whole run.
_SKIPPED = re.compile(r"Namespace\(|Config\(|Arguments\(|Args\(|'train_runtime'")


@dataclass(frozen=True, slots=True)
class Count:
    done: float
    total: float | None = None


@dataclass(slots=True)
class Statement:
    bar: Bar | None = None
    values: dict[str, float] = field(default_factory=dict)
    step: Count | None = None
    epoch: Count | None = None
    is_evaluation: bool = False  # it says so before its first value


def parse(text: str) -> Statement | None:
    if not _ANY_NUMBER.search(text) or _SKIPPED.search(text):
        return None
    bar, text = find_bar(text)
    said, steps = Statement(bar), dict[str, Count]()
    path: list[str] = []
    phase, phase_end = "", 0
    qualified = {match.end() for match in _QUALIFIER.finditer(text)}
    for token in islice(_TOKEN.finditer(text), MOST_TOKENS):
        name = (token["name"] or token["phase"] or "").replace(" ", "_")
        leaf = name.lower().rpartition("/")[2]
        if token["mode"] and token["mode"].lower() in EVALUATION:  # `Epoch(val)`
            phase = token["mode"].lower()
            said.is_evaluation |= not said.values
        if not name:
            del path[-1:]
        elif token["opening"]:
            path.append(name)
        elif token["phase"] or leaf in TRAINING + EVALUATION:
            phase, phase_end = leaf, token.end()
            said.is_evaluation |= phase in EVALUATION and not said.values
        elif token.start() in qualified:
            continue
        elif leaf == "epoch":
            said.epoch = said.epoch or _count(token["number"], token["total"])
            if token["inner"] and (count := _count(token["inner"], token["inner_total"])):
                steps["batch"] = count
        elif (leaf := leaf.removeprefix("_")) in STEPS:
            if count := _count(token["number"], token["total"]):
                steps.setdefault(leaf, count)
        elif _is_value(name, token):
            # In `val loss 0.4 acc 0.7` both are the validation's; `Training: loss=0.3` is just the loss.
            phased = phase in EVALUATION or (phase and text[phase_end : token.start()] == " ")
            if path:
                name = "/".join((*path, name))[-_LONGEST_NAME:]
            elif phased and not meaning(name).has_phase:
                name = f"{phase}_{name.lower()}"
            said.values.setdefault(name, _number(token["number"]))
    said.step = next((steps[name] for name in STEPS if name in steps), None) if steps else None
    return said if bar or said.values or said.step or said.epoch else None


def _is_value(name: str, token: re.Match[str]) -> bool:
    kind, gap = meaning(name).kind, token["gap"]
    if kind is Kind.NOISE or token["total"]:
        return False
    # `took 12`, `localhost:8080` and `shape=[3, 4]` are not measurements, but `loss 2` is.
    doubtful = gap.isspace() or token["bracket"] or (gap == ":" and token["number"].isdigit())
    return kind <= Kind.FAMILIAR or not doubtful


def _number(text: str) -> float:
    return float(text.replace(",", ""))


def _count(done: str, total: str | None) -> Count | None:
    count, most = _number(done), _number(total or "0")
    if not 0 <= count < LARGEST_COUNT:
        return None
    return Count(count, most if 0 < most < LARGEST_COUNT and count <= most else None)
