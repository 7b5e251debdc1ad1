"""The records that a bank's operations take and return, for the command line and the server."""

from afterwit.context.redaction import Blocked
from afterwit.gate.rejections import Rejection
from afterwit.gate.result import Draft, GateResult
from afterwit.gate.savings import Savings
from afterwit.gate.trial import Trial
from afterwit.inbox.asks_and_approvals import Ask, Asked
from afterwit.inbox.records import MANUAL, Answer, OnConflict, Question, Quote
from afterwit.lessons.dossier import Dossier
from afterwit.loading.pipeline import Loaded
from afterwit.memory.beliefs.observations import Observation
from afterwit.memory.facts import Fact
from afterwit.memory.guidance.lesson_results import Rate, Replay
from afterwit.memory.guidance.lessons import Lesson
from afterwit.memory.mental_models.pages import Node
from afterwit.memory.recall.result import Explanation, Recalled
from afterwit.memory.retain.pipeline import Retained
from afterwit.packs.case_state import Change
from afterwit.packs.presentation import ReadField
from afterwit.packs.records import Case, Opening
from afterwit.reports.evaluation import Evaluation
from afterwit.reports.exports import Format
from afterwit.reports.faults import Fault, FaultDetails
from afterwit.reports.log_report import RecurringFault, Report
from afterwit.reports.weekly import Run, Week
from afterwit.reports.why import Why
from afterwit.review.causes.result import Diagnosis
from afterwit.review.result import MatchedSource, Review, Reviewed, Suggestion
from afterwit.review.run_search import Listed
from afterwit.review.timeline import Event
from afterwit.review.unread import Unread
from afterwit.store.audit import AuditEntry
from afterwit.store.config import Config
from afterwit.store.keys import Caller, Key, Role
from afterwit.store.last_heard import Way
from afterwit.suite.records import Test, Wording
from afterwit.suite.results import Attempt, Comparison, TestResult, TestRun, Usage
from afterwit.traces.readers.logs import BadRow
from afterwit.traces.readers.preview import LogPreview
from afterwit.traces.readers.times import Order
from afterwit.traces.record import Trace
from afterwit.upkeep.erasure import Erasure
from afterwit.upkeep.readiness import Readiness
