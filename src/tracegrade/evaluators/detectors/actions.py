"""What a tool call does, going by its name, and whether it worked."""

import re
from functools import lru_cache
from typing import Literal, TypeAlias

from tracegrade.evaluators.detectors.prose import as_text, name_words, phrases, stem, word_set
from tracegrade.model.patterns import pattern
from tracegrade.model.runs import ToolUse

Effect: TypeAlias = Literal["read", "send", "pay", "create", "remove", "update", "unknown"]

# The last lines of each have the commonest verbs of Spanish, Portuguese, French, Italian and German.
_VERBS: dict[Effect, str] = {
    "read": """get list search find lookup look read fetch query retrieve check view show describe count calculate
        compute calc think grep glob ls cat inspect verify validate track browse load status info details estimate quote
        preview compare convert translate summarize analyze poll wait sleep scroll ping is has
        buscar obtener consultar listar obter chercher rechercher obtenir lire cerca suche suchen abrufen lesen""",
    "send": """send forward reply notify email mail sms post publish share invite page alert escalate respond comment
        dispatch broadcast remind announce
        enviar envoyer invia inviare senden sende""",
    "pay": """pay charge refund transfer wire withdraw deposit reimburse purchase buy sell credit debit redeem
        donate tip checkout
        pagar reembolsar transferir cobrar payer rembourser paga rimborsa bezahlen erstatten überweisen ueberweisen""",
    "create": """create add book reserve schedule place submit issue insert register enroll enrol file make raise order
        append provision subscribe renew refill request log record upload prescribe enqueue hire rent
        reorder join trigger launch dispense admit onboard import clone
        crear criar reservar agendar creer créer reserver réserver ajouter crea prenota erstellen erstelle anlegen
        buchen buche""",
    "remove": """delete remove cancel revoke drop terminate unsubscribe void purge destroy archive close erase wipe
        discharge deregister unenroll
        cancelar eliminar borrar excluir annuler supprimer annulla elimina stornieren löschen loeschen""",
    "update": """update set modify change edit write save replace rename move assign reassign reschedule rebook enable
        disable activate deactivate suspend resume freeze unfreeze lock unlock block unblock reset approve reject grant
        apply upgrade downgrade exchange return merge deploy restart rollback scale patch put mark rotate push commit
        reroute redirect extend pause restore attach link waive quarantine isolate ban promote settle
        switch turn toggle setup configure install reboot accept decline resolve reopen mute arm disarm amend adjust
        actualizar modificar cambiar atualizar alterar modifier aggiorna aktualisieren ändern aendern""",
}
_EFFECTS = {verb: effect for effect, verbs in _VERBS.items() for verb in verbs.split()}
_ALSO_NOUNS = word_set("""order email mail sms page file issue log record request credit debit comment post alert return
    book schedule place exchange change patch commit status info details quote transfer refund charge purchase deposit
    invite check list count track set block load""")
_THINGS_TO_READ = word_set("""status info details history policy list tree count options eligibility stats score summary
    rate rates price total balance limit content contents size exists check quote down up""")
_CASES = word_set("ticket case claim account issue dispute incident pr pull")
"""To open one of these is to create it."""
_SHELLS = word_set("bash sh shell terminal exec execute run cmd sql")
_FILE_WORDS = word_set("edit editor write patch file files replace")
_NOTEPADS = (("todo", "write"), ("write", "todos"), ("update", "todos"), ("task", "tracker"))
_VERB_ARGUMENTS = ("command", "action", "operation", "method")
_SETTERS = word_set("update set modify change edit mark patch put save reset clear delete remove send post add create")
_SHELL_ACTION = pattern(
    r"(?:^|&& |; )(?:sudo |python3? -m |uv )?[\w-]{1,20} (push|commit|merge|install|publish|deploy|apply|restart)\b"
)
_SHELL_READ = pattern(r"(?:ls|cat|grep|rg|head|tail|pwd|wc|git (?:status|diff|log|show))(?: [^>|;&\n]*)?")
_STATEMENT = pattern(r"\s{0,20}(?:(select)\s|(insert) into\s|(delete) from\s|(update) \S{1,80} set\s)", re.I)

_REFUSAL = phrases(
    r"not (?:found|valid|provided|allowed|permitted|authori[sz]ed|a valid)|does(?: not|n't) exist|no such",
    r"invalid|must be|is required|^missing|failed|denied|declined|rejected|unable to|could(?: not|n't)|cannot",
    r"timed out|insufficient|unavailable|not available|went wrong|^sorry|unauthori[sz]ed|forbidden|error occurred",
)
_OUTAGE = phrases(
    r"(?:http )?[45]\d\d:? (?:not found|bad|unauthorized|forbidden|internal|service|gateway|too many)",
    r"failed to|(?:\w+ )?(?:timed out|(?:temporarily )?unavailable(?= \(|[,:]))|service (?:temporarily )?unavailable",
    r"(?:permission|access) denied|rate limit exceeded|connection refused",
)
_SHOWS_OUTPUT = _SHELLS | word_set("log logs tail grep cat file test tests status health ping")
_SUCCESS = phrases(r"success\w*|passed|ok|0 failed|(?:created|updated|deleted|sent|saved|added)(?=\.?$)")
_REFUSED_STATES = word_set("declined denied rejected refused failed failure error unavailable timeout")
_STATES = (("status",), ("status", "code"), ("state",), ("result",), ("outcome",))
_EXIT_CODES = (("exit", "code"), ("returncode",), ("return", "code"), ("exit", "status"))
_VERDICT = word_set("status reason message code")
_HTTP_ERROR = pattern(r"[45]\d\d")
_DATE = pattern(r"\d{4}[-/]\d\d?(?:[-/]\d\d?|$)|\d\d?[-/.]\d\d?[-/.]\d{2,4}$|\d\d?:\d\d")


@lru_cache(4096)
def own_name(tool: str) -> str:
    """Without the server or toolkit before it."""
    return re.split(r"__|[./:]", tool)[-1]


@lru_cache(4096)
def verb_of(name: str) -> str | None:
    parts = name_words(own_name(name))
    known = [word for word in parts if word in _EFFECTS]
    if parts[:1] == ("open",) and not _CASES.isdisjoint(parts):
        return "create"
    if not known or (parts[:2] == ("transfer", "to") and not {"account", "savings"} & set(parts)):
        return None  # the second hands the user over
    if known[0] == parts[0] and _EFFECTS[parts[0]] == "read":
        return parts[0]
    if parts[-1] in ("status", "history") and _SETTERS.isdisjoint(known):
        return "get"
    if sure := [word for word in known if word not in _ALSO_NOUNS]:
        known = known[known.index(sure[0]) :]
    elif parts[-1] in _THINGS_TO_READ:
        return "get"
    elif parts[-1].endswith(("tool", "editor", "manager", "reader")) or (known[0] == parts[-1] and len(parts) > 1):
        return None
    return known[1] if known[0] in ("issue", "make") and known[1:2] and _EFFECTS[known[1]] == "pay" else known[0]


@lru_cache(4096)
def effect_of_name(name: str) -> Effect:
    return "read" if is_notepad(name) else _EFFECTS.get(verb_of(name) or "", "unknown")


def effect_of(call: ToolUse) -> Effect:
    """A tool of many uses, such as a shell, a database, an editor or an HTTP client, has its verb in an argument."""
    name, arguments = call.name, call.arguments
    if isinstance(arguments, dict):
        if _runs_code(name) and not is_notepad(name):
            code = command_of(call)
            if found := _STATEMENT.match(code) or _SHELL_ACTION.search(code):
                verb = found[found.lastindex or 0].lower()
                return "read" if verb == "select" else _EFFECTS[verb]
            if _SHELL_READ.fullmatch(code):
                return "read"
        elif not arguments.keys().isdisjoint(_VERB_ARGUMENTS) and not is_notepad(name):
            for given in map(arguments.get, _VERB_ARGUMENTS):
                if isinstance(given, str) and given.isidentifier() and (effect := effect_of_name(given)) != "unknown":
                    return "unknown" if given.lower() == "post" else effect
    return effect_of_name(name)


def command_of(call: ToolUse) -> str:
    """How the code that a shell or a database was given begins."""
    if not _runs_code(call.name):
        return ""
    given = call.arguments if isinstance(call.arguments, dict) else {"command": call.arguments}
    code = given.get("command") or next(iter(given.values()), None) or ""
    return (" ".join(map(str, code)) if isinstance(code, list) else str(code))[:300]


@lru_cache(4096)
def _runs_code(tool: str) -> bool:
    return not _SHELLS.isdisjoint(name_words(tool))


@lru_cache(4096)
def is_notepad(tool: str) -> bool:
    """The agent's own plan or list of things to do."""
    parts = name_words(own_name(tool))
    return parts in _NOTEPADS or "scratchpad" in parts


def edits_files(call: ToolUse) -> bool:
    return _may_edit_files(call.name) and changes_something(call)


@lru_cache(4096)
def _may_edit_files(tool: str) -> bool:
    parts = name_words(own_name(tool))
    return parts == ("create",) or not _FILE_WORDS.isdisjoint(parts[-1:])


def runs_a_check(call: ToolUse) -> bool:
    """What a shell, a test or a log returns is about something other than the call itself."""
    return not _SHOWS_OUTPUT.isdisjoint(name_words(call.name))


def changes_something(call: ToolUse) -> bool:
    return effect_of(call) not in ("read", "unknown")


def failure_of(call: ToolUse) -> str | None:
    """How the call failed, which may be an empty text. An action can also be refused in the words of its result."""
    if call.error is not None or call.succeeded is False:
        return call.error or ("" if call.result is None else as_text(call.result))
    result = call.result
    if isinstance(result, str) and len(result) < 400:
        opening = result.lower().partition("\n")[0].partition(". ")[0]
        if changes_something(call):
            if _REFUSAL.search(opening) and not _SUCCESS.search(opening) and not _echoes(call, opening):
                return result
        elif _OUTAGE.match(opening) and not runs_a_check(call):
            return result
    elif isinstance(result, dict) and (changes_something(call) or _only_a_verdict(call, result)):
        for key, value in result.items():
            if (value is False or _may_say_no(key)) and _says_no(name_words(str(key)), value, call):
                return as_text(result)
    return None


def _only_a_verdict(call: ToolUse, result: dict[str, object]) -> bool:
    """A tool with no known verb, which returns a state and no record, was asked to do something."""
    return result.keys() <= _VERDICT and effect_of(call) == "unknown" and not runs_a_check(call)


@lru_cache(4096)
def _may_say_no(key: object) -> bool:
    return name_words(str(key)) in (("error",), *_EXIT_CODES, *_STATES)


def _says_no(key: tuple[str, ...], value: object, call: ToolUse) -> bool:
    """One field of an action's result: an error, a refused state, an HTTP status or a program's exit code."""
    if key == ("error",):
        return isinstance(value, dict) and any(value.values())
    if key in _EXIT_CODES:
        return type(value) is int and value != 0
    if value is False and len(key) == 1:  # "booked": false
        deed = stem(key[0].replace("sent", "send"))
        return deed == stem(verb_of(call.name) or "") and "false" not in as_text(call.arguments)
    if key not in _STATES or not isinstance(value, str | int):
        return False
    state = str(value).lower()
    return (state in _REFUSED_STATES or _HTTP_ERROR.fullmatch(state) is not None) and not _asked_for(call, state)


def _echoes(call: ToolUse, result: str) -> bool:
    """A ticket titled "Login failed" was still created."""
    return (found := _REFUSAL.search(result)) is not None and found[0] in as_text(call.arguments).lower()


def _asked_for(call: ToolUse, state: str) -> bool:
    """`reject_claim` leaves a claim rejected."""
    return verb_of(call.name) == "reject" or state[:5] in f"{call.name} {as_text(call.arguments)}".lower()


def is_date(text: str) -> bool:
    return _DATE.match(text) is not None


def quote_call(call: ToolUse) -> str:
    return f"{call.name}({'' if call.arguments is None else as_text(call.arguments)[:300]})"
