"""Common causes of a failure, recognised in the end of a rank's log, and signals by their exit codes."""

import re
import signal
from dataclasses import dataclass, replace
from enum import Enum, auto

# Launchers print a long summary after the error itself. Anything earlier was probably survived.
_LINES_READ = 120
_SURVIVED = re.compile(r"(?i)warning|retrying|falling back|fallback|ignoring|skipping|optional")
_ERROR = re.compile(r"(?i)error|exception|errno|fatal|watchdog")
_TRACEBACK = re.compile(r"\b[A-Z]\w{0,40}(?:Error|Exception): ")


class Blames(Enum):
    JOB = auto()
    NODE = auto()
    PEER = auto()  # this is how a rank fails that another has taken down


@dataclass(frozen=True, slots=True)
class Symptom:
    """`words` continue "its log shows that"."""

    words: str
    hint: str
    blames: Blames = Blames.JOB
    firm: bool = False  # its line calls itself an error
    quotes: bool = False  # `words` hold text from the log


_KNOWN = {
    r"CUDA out of memory|CUDA error: out of memory|CUDA_ERROR_OUT_OF_MEMORY|HIP out of memory"
    r"|CUBLAS_STATUS_ALLOC_FAILED|OOM when allocating tensor|RESOURCE_EXHAUSTED: Out of memory": Symptom(
        "it ran out of GPU memory", "Lower the batch size, or ask for GPUs with more memory."
    ),
    r"No module named '?([\w.]{0,80}\w)": Symptom(
        "the Python module {} is missing", "Install it in the image, or check the module's name."
    ),
    r"(?<![\w.+-])([\w.+-]{1,80}): cannot open shared object file": Symptom(
        "the library {} is missing", "Install it in the image, or check LD_LIBRARY_PATH."
    ),
    r"^\S*sh: (?:line )?[0-9]+: (\S{1,80}): (?:command )?not found$": Symptom(
        "the command {} was not found", "Install it in the image, or check its name and PATH."
    ),
    r"insufficient shared memory|out of shared memory|unable to (?:write to file|allocate shared memory)"
    r".{0,12}(?:</torch_|shm).*|Error while creating shared memory segment.*": Symptom(
        "it ran out of shared memory", "Raise `shm`, or use fewer data loader workers."
    ),
    r"No space left on device|Disk quota exceeded": Symptom(
        "a disk is full", "Keep fewer checkpoints, or write to a larger volume."
    ),
    r"uncorrectable ECC error|uncorrectable NVLink error|GPU has fallen off the bus|GPU is lost"
    r"|Failed to initialize NVML|CUDA-capable device.{0,20}busy or unavailable": Symptom(
        "a GPU or its driver is faulty", "Run it again, and tell whoever keeps the cluster.", Blames.NODE
    ),
    r"Watchdog caught collective operation timeout|NCCL.{0,80} (?:timed out|[Tt]imeout)\b": Symptom(
        "NCCL timed out while waiting for another rank",
        "Look for a rank that hangs or takes another branch, or for a fault in the network.",
        Blames.PEER,
    ),
    r"Connection (?:reset|closed) by (?:remote )?peer|Connection refused|Broken pipe|ncclRemoteError"
    r"|remote process exited|RendezvousConnectionError|DistNetworkError|Connection(?:Reset)?Error": Symptom(
        "it lost a connection",
        "Look at the other ranks' logs, and at any service that it calls.",
        Blames.PEER,
    ),
}


def recognise(text: str) -> Symptom | None:
    """The latest cause in the text. Beside an exception, a line counts only if it is an error itself."""
    lines = [line for line in text.splitlines()[-_LINES_READ:] if not _SURVIVED.search(line)]
    if any(_TRACEBACK.search(line) for line in lines):
        lines = [line for line in lines if _ERROR.search(line)]
    return max(filter(None, map(_symptom_in, reversed(lines))), key=_weight, default=None)


def _symptom_in(line: str) -> Symptom | None:
    for pattern, symptom in _KNOWN.items():
        if match := re.search(pattern, line):
            words = symptom.words.format(*match.groups())
            return replace(symptom, words=words, firm=bool(_ERROR.search(line)), quotes=bool(match.groups()))
    return None


def _weight(symptom: Symptom) -> int:
    """A time-out follows from most other causes, and a broken connection from a time-out too."""
    return 2 if symptom.blames is not Blames.PEER else int("NCCL" in symptom.words)


def signal_name(exit_code: int | None) -> str | None:
    """A shell reports a death by signal N as 128 + N."""
    try:
        return signal.Signals((exit_code or 0) - 128).name
    except ValueError:
        return None
