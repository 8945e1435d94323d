"""A run while its record is filled in, with what each step leaves for later ones."""

from msgspec import Struct, field

from tracegrade.dialects.shapes.model import Message
from tracegrade.importing.content import Ending
from tracegrade.importing.scope import Scope
from tracegrade.importing.settings import ImportSettings
from tracegrade.importing.tool_calls import Sighting
from tracegrade.importing.tool_requests import ModelTurn
from tracegrade.importing.tree import Node
from tracegrade.model.runs import AgentRun


class Draft(Struct, eq=False):
    run: AgentRun
    scope: Scope
    main: list[Node]
    """The scope's main calls."""
    origin_ns: int
    settings: ImportSettings
    found: Message
    """Gathers the attachments of the question and of tool results."""
    ending: Ending = field(default_factory=Ending)
    steps: list[ModelTurn] = []
    """Every step that the messages show."""
    turn: list[Message] = []
    """This turn's messages, as the last call saw them."""
    sightings: list[Sighting] = []
