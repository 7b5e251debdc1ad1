"""Cases: rounds, dependencies, undoing, and the resume pack's checks."""

import json
import random
import re
from copy import deepcopy

import pytest
from helpers import ROOT, B, drain, file_bytes
from test_inbox import together

from afterwit import Afterwit, Conflict, InvalidInput
from afterwit.packs import registry
from afterwit.packs.case_state import strings
from afterwit.packs.resume.checks.contact import phone_fault
from afterwit.testing import reject, revise

EXAMPLE = ROOT / "examples/made-up-resume.md"
GOAL = "Data engineer for our Python pipelines."
CLEAN = {
    "basics": {
        "name": "Robin Vale",
        "email": "robin@example.com",
        "phone": "(415) 555-0132",
        "summary": "Data engineer with 8 years of experience.",
    },
    "work": [
        {"name": "Northgate", "position": "Data Engineer", "startDate": "2019-03", "endDate": "2023-02"},
        {"name": "Harbour Foods", "position": "Analyst", "startDate": "2015-03", "endDate": "2019-03"},
        {"name": "Tern Labs", "position": "Intern", "startDate": "2015-01", "endDate": "2015-06"},
    ],
    "education": [{"institution": "Lakeside University", "startDate": "2011-09", "endDate": "2015-06"}],
    "projects": [
        {
            "name": "Route Planner",
            "entity": "Northgate",
            "description": "Cut empty miles by 18%.",
            "startDate": "2022-01",
            "endDate": "2022-10",
        }
    ],
    "skills": [{"name": "Python"}, {"name": "Excel"}],
}


def resume(**changes):
    """With `work_0_endDate=...` and the like changed."""
    document = deepcopy(CLEAN)
    for path, value in changes.items():
        *parents, last = (int(each) if each.isdigit() else each for each in path.split("_"))
        holder = document
        for key in parents:
            holder = holder[key]
        holder[last] = value
    return document


def reply(bank, case, *answers):
    """An answer is an option's key, or else what is typed."""
    keys = [{each.key for each in question.options} for question in case.questions]
    given = [
        {"question": question.id, "option" if said in known else "text": said}
        for question, known, said in zip(case.questions, keys, answers, strict=False)
    ]
    return bank.answer_case(case.id, given, by="robin")


def test_a_clean_resume_is_asked_nothing(bank):
    case = bank.open_case("resume", CLEAN, goal=GOAL)
    assert (case.status, case.round, case.questions, case.done, case.document) == ("complete", 1, [], [], CLEAN)


@pytest.mark.parametrize(
    ("changes", "level", "option", "typed"),
    [
        ({"basics_phone": "(415) 555-013"}, "field", None, "(415) 555-0132"),
        ({"basics_email": "robin@example,com"}, "field", "1", "robin@example.com"),
        ({"basics_email": "robin.example.com"}, "field", "1", "robin@example.com"),
        ({"work_0_startDate": "2023-02", "work_0_endDate": "2019-03"}, "field", "1", "Mar 2019 - 2023.2"),
        ({"work_0_startDate": "2091-03"}, "field", "1", "2019年3月"),
        ({"education_0_startDate": "1011-09"}, "field", "1", "09/2011"),
        ({"work_0_endDate": "2023.13"}, "field", None, "Feb 2023"),
        ({"work_1_endDate": "2020-01"}, "block", "1", "2019.3"),
        ({"work_0_startDate": "2018-06"}, "block", "2", "Northgate 2019.3"),
        ({"projects_0_endDate": "2024-01"}, "block", None, "2022.1-2022.10"),
        ({"basics_summary": "Data engineer with over twelve years of experience."}, "block", "1", "8"),
    ],
)
def test_each_fault_is_asked_about_and_mended(lite, changes, level, option, typed):
    for said in filter(None, (option, typed)):
        case = lite.open_case("resume", resume(**changes))
        assert [each.level for each in case.questions] == [level]
        case = reply(lite, case, said)
        assert (case.status, case.document) == ("complete", CLEAN)


@pytest.mark.parametrize(
    "number",
    [
        "138-0013-8000",
        "+86 186 0000 3751",
        "010-6552 9988",
        "+44 (0)7700 900318",
        "07700 900318",
        "020 7946 0958",
        "+1 (415) 555-0132 x12",
        "0491 570 156",
        "+65 9123 4567",
        "9123 4567",
        "98765 43210",
        "１３８００１３８０００",
    ],
)
def test_phones(number):
    short = re.sub(r"\d( x12)?$", r"\1", number)
    chinese = number.startswith(("138", "010", "１"))
    assert (phone_fault(number, chinese), phone_fault(short, chinese)) == (None, "short")


def test_what_evidence_settles_is_done_listed_and_can_be_undone(bank):
    vague = "A hard-working team player."
    case = bank.open_case(
        "resume", resume(basics_summary=vague, work_0_startDate="Mar 2019", skills=["Excel", "Python"]), goal=GOAL
    )
    assert (case.status, len(case.done)) == ("complete", 3)
    assert case.document == resume(basics_summary=f"{vague} Route Planner: Cut empty miles by 18%.")
    case = bank.undo_change(case.id, case.done[-1].id)
    assert (case.document["basics"]["summary"], len(case.done), case.status) == (vague, 2, "complete")


def test_with_no_evidence_a_vague_summary_is_asked_about_in_its_language(lite):
    case = lite.open_case("resume", {"basics": {"name": "林一", "summary": "本人工作认真负责，学习能力强，善于沟通。"}})
    assert "空泛" in case.questions[0].text and case.questions[0].options[-2].label == "原样无误"
    assert (
        reply(lite, case, "三个月内把投诉率降了一半")
        .document["basics"]["summary"]
        .endswith("善于沟通。三个月内把投诉率降了一半。")
    )


def test_an_answer_updates_what_depends_on_it_and_may_raise_a_question(bank):
    case = bank.open_case("resume", resume(work_0_startDate="2018-06"))
    assert case.derived == {"total_years": 8.2}
    case = reply(bank, case, "Northgate 2019.3 - 2021.2")
    assert (case.round, case.derived, case.document["basics"]["summary"]) == (
        2,
        {"total_years": 6.2},
        "Data engineer with 6 years of experience.",
    )
    [question] = case.questions
    assert "Route Planner" in question.text and [each.by for each in case.done] == ["robin", "afterwit"]
    bank.undo(case.done[0].question_id)
    case = bank.case(case.id)
    assert (case.document, "overlap" in case.questions[0].text, len(case.questions)) == (
        resume(work_0_startDate="2018-06"),
        True,
        1,
    )


def test_a_global_question_comes_first_and_can_make_others_moot(lite):
    case = lite.open_case(
        "resume", resume(basics_phone="555-013"), goal="Pastry chef to bake croissants and wedding cakes."
    )
    assert [each.level for each in case.questions] == [each.level for each in lite.inbox()] == ["global", "field"]
    ended = reply(lite, case, "2", "1")
    assert (ended.status, ended.document["basics"]["phone"], len(lite.inbox())) == ("complete", "555-013", 0)
    assert "moot" in ended.notices[-1]
    with pytest.raises(Conflict, match="moot"):
        lite.answer(case.questions[1].id, "(415) 555-0132")


def test_an_unreadable_answer_is_asked_again_until_the_rounds_run_out(lite):
    case = lite.open_case("resume", resume(basics_phone="555-013", basics_email="robin@"))
    with pytest.raises(InvalidInput, match="not a whole phone number"):
        lite.answer(case.questions[0].id, "soon")
    assert lite.case(case.id).round == 1
    case = reply(lite, case, "123", "keep")
    assert (case.round, ["“123”" in each.unread for each in case.questions]) == (2, [True])
    case = reply(lite, reply(lite, case, "123"), "123")
    assert (case.status, case.round, case.questions, len(case.left), len(lite.inbox())) == (
        "max_rounds_reached",
        3,
        [],
        1,
        0,
    )


def test_failure_32_two_answers_at_once_start_one_round(bank):
    for _ in range(10):
        case = bank.open_case("resume", resume(basics_phone="555-013", work_0_startDate="2018-06"))
        answers = zip(case.questions, ("Northgate 2019.3 - 2021.2", "(415) 555-0132"), strict=True)
        together(*(lambda question=question, text=text: bank.answer(question.id, text) for question, text in answers))
        case = bank.case(case.id)
        assert (case.round, len(case.questions), case.document["basics"]["phone"]) == (2, 1, "(415) 555-0132")


def test_a_case_survives_a_restart_and_serves_only_its_person(sqlite):
    broken = resume(basics_phone="555-013", basics_name="Plumtree")
    with Afterwit(sqlite) as wit:
        case = wit.bank().open_case("resume", broken, user="ann", id="mine")
    with Afterwit(sqlite) as wit:
        bank = wit.bank()
        assert bank.open_case("resume", broken, user="ann", id="mine") == case
        with pytest.raises(Conflict):
            bank.open_case("resume", broken, user="bob", id="mine")
        assert reply(bank, case, "(415) 555-0199").status == "complete"
        other = bank.open_case("resume", broken)
        assert (
            other.status == "needs_input"
            and "555-0199" not in other.model_dump_json()
            and bank.stats().total_facts == 0
        )
        bank.erase(user="ann"), bank.erase_case(other.id)
        drain(bank)
        assert (len(bank.cases()), len(bank.inbox())) == (0, 0)
        assert not re.search(b"Plumtree|555-0199", file_bytes(sqlite))


@pytest.mark.parametrize(
    ("written", "verdict", "used"),
    [
        ("A hard-working team player who cut empty miles by 18% with Route Planner.", None, True),
        ("A hard-working team player who cut empty miles by 81% with Route Planner.", None, False),
        ("A team player who cut empty miles by 18% with Route Planner at Initech.", None, False),
        ("A world-class player who cut empty miles by 18% with Route Planner.", reject("world-class"), False),
    ],
)
def test_the_gate_checks_an_llms_rewriting(scripted, written, verdict, used):
    _, bank = scripted(rewrite=revise(written), gate=verdict)
    case = bank.open_case("resume", resume(basics_summary="A hard-working team player."))
    assert case.document["basics"]["summary"] == (
        written if used else "A hard-working team player. Route Planner: Cut empty miles by 18%."
    )
    assert bool(case.notices) != used


FAULTS = {
    "basics_phone": ["555-013"],
    "basics_email": ["robin@gmial.com", "robin"],
    "basics_summary": ["Hard-working, with 20 years of experience.", "A team player."],
    "work_0_startDate": ["2016.5", "2091-03", "2024", "03/04/2019"],
    "work_1_endDate": ["至今", "2014-01", "soon"],
    "projects_0_startDate": ["2010-01", "2023-01"],
    "projects_0_description": [""],
}
TYPED = [
    "2017.8",
    "2012.1 - 2025.6",
    "present",
    "31",
    "?",
    "1999-2001",
    "robin@example.org",
    "I shipped a parser in a week",
    "\x00",
]


def test_any_answers_end_within_the_bound_and_invent_nothing(lite):
    def words(*texts):
        return set(re.findall(r"[a-z]{2,}|\d{3,}", " ".join(texts).lower()))

    chance, endings = random.Random(7), set()
    for _ in range(60):
        document = resume(**{path: chance.choice(values) for path, values in FAULTS.items() if chance.random() < 0.5})
        case, said, batches = lite.open_case("resume", document, goal=chance.choice(["", GOAL, "Pastry chef"])), [], 0
        while case.questions:
            picked = [chance.choice(each.options) for each in case.questions]
            answers = [chance.choice(TYPED) if each.manual else each.key for each in picked]
            said += [*answers, *(each.effect for each in picked)]
            case, batches = reply(lite, case, *answers), batches + 1
            assert batches <= 3
        endings.add(case.status)
        assert words(*strings(case.document)) <= words(*strings(document), *said, "years")
        assert [each["name"] for each in case.document["work"]] == [each["name"] for each in document["work"]]
    assert endings == {"complete", "max_rounds_reached"}


def test_a_second_pack_is_found_by_its_entry_point(lite, tmp_path, monkeypatch):
    (info := tmp_path / "expense-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: expense\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[afterwit.packs]\nexpense = expense_pack:PACK\n")
    monkeypatch.syspath_prepend(tmp_path), monkeypatch.syspath_prepend(ROOT / "examples")
    case = lite.open_case("expense", "items:\n- {what: Hotel, amount: 260}\n- {what: Taxi, amount: 30}")
    assert (case.document["total"], reply(lite, case, "lost it").questions[0].unread) == (
        290,
        "A receipt's number looks like R-1234.",
    )
    assert reply(lite, case, "1").document["total"] == 230
    with pytest.raises(InvalidInput, match="/items/0/amount"):
        lite.open_case("expense", {"items": [{"what": "Taxi", "amount": "lots"}]})
    registry.find.cache_clear()


def test_cli(cli, tmp_path):
    (source := tmp_path / "cv.md").write_bytes(EXAMPLE.read_bytes())
    first = cli("resume", source, "--goal", GOAL, "-i", input="1\nq\n").stdout
    assert "overlap" in first and "Run the same command again" in first
    case = cli.json("resume", source, "--goal", GOAL)
    answers = json.dumps([{"question": case["questions"][0]["id"], "text": "(415) 555-0132"}])
    assert (
        cli.json("resume", source, "--goal", GOAL, "--answers", "-", "--out", "out", input=answers)["status"]
        == "complete"
    )
    written = {each.name: each.read_text(encoding="utf-8") for each in (tmp_path / "out").iterdir()}
    assert set(written) == {"cv.checked.json", "cv.checked.md", "cv.checked.html", "cv.changes.md"}
    assert all("555-0132" in each for each in written.values()) and source.read_bytes() == EXAMPLE.read_bytes()
    assert len(cli.json("cases")["items"]) == 1
    source.write_bytes(EXAMPLE.read_bytes() + b"\n## Interests\nBees\n")
    assert f"has changed since case {case['id']}" in cli("resume", source, "--goal", GOAL).stderr
    assert "has changed" not in cli("resume", source, "--goal", GOAL).stderr


def test_http(serve):
    http = serve()
    case = http.ok("POST", f"{B}/cases/upload", files={"file": ("cv.md", EXAMPLE.read_bytes())}, data={"goal": GOAL})
    assert case["goal"] == GOAL
    case = http.ok(
        "POST",
        f"{B}/cases",
        {"pack": "resume", "document": resume(basics_phone="555-013", basics_name="<b>x</b>"), "goal": GOAL},
    )
    url, answers = (
        f"{B}/cases/{case['id']}",
        {"answers": [{"question": case["questions"][0]["id"], "option": "manual", "text": "(415) 555-0132"}]},
    )
    assert (
        http.ok("POST", f"{url}/answers", answers) == http.ok("POST", f"{url}/answers", answers) == http.ok("GET", url)
    )
    assert "<b>" not in http.get(f"{url}/export?format=html").text + http.get(f"{url}/export?format=md").text
    assert http.ok("DELETE", f"{url}/done/{case['questions'][0]['id']}")["status"] == "needs_input"
    for bad in (
        {"pack": "nonsense", "document": {}},
        {"pack": "resume", "document": {"work": "lots"}},
        {"pack": "resume", "document": "Hello."},
    ):
        http.ok("POST", f"{B}/cases", bad, 422)
    assert http.ok("DELETE", url)["erased"]["cases"] == 1


@pytest.mark.parametrize(
    ("changes", "typed", "read"),
    [
        ({"work_1_endDate": "2020-01"}, "I did not leave Harbour Foods in Feb 2019", False),
        ({"work_1_endDate": "2020-01"}, "Harbour Foods went part-time in March 2019", False),
        ({"work_1_endDate": "2020-01"}, "I left Harbour in March 2019", True),
        ({"work_1_endDate": "2020-01"}, "Harbour Foods was part-time", True),
        ({"work_1_endDate": "2020-01"}, "both are right", True),
        ({"basics_summary": "Analyst with 15 years of experience."}, "15 is right, I left 6 years off", False),
        ({"basics_summary": "Analyst with 15 years of experience."}, "about 8 years", True),
        ({"basics_summary": "A team player.", "projects": []}, "nothing comes to mind", False),
        ({"basics_phone": "555-013"}, "it's 415-555-0132.", True),
    ],
)
def test_words_that_could_be_misread_change_nothing(lite, changes, typed, read):
    case = reply(lite, lite.open_case("resume", resume(**changes)), typed)
    assert (case.status == "complete") == read and (read or case.document == resume(**changes))


def test_time_off_and_an_employers_age_are_not_the_persons_years(lite):
    work = [CLEAN["work"][0], {"name": "Career break", "startDate": "2010-01", "endDate": "2019-02"}]
    case = lite.open_case("resume", resume(work=work, basics_summary="Engineer at a firm with 50 years of experience."))
    assert (case.derived, case.questions) == ({"total_years": 4.0}, [])


@pytest.mark.parametrize(
    "summary",
    ["Engineer with 8 years of Python.", "Engineer with 8 years of experience in sales.", "8年Java开发经验。"],
)
def test_years_in_one_skill_do_not_follow_the_total(lite, summary):
    case = lite.open_case("resume", resume(basics_summary=summary, work_1_endDate="2020-01"))
    case = reply(lite, case, "Harbour Foods 2012.3-2019.3")
    assert (round(case.derived["total_years"]), case.document["basics"]["summary"]) == (11, summary)


@pytest.mark.parametrize("summary", ["Migrated 20 years of legacy COBOL.", "19年毕业后从事数据开发。"])
def test_other_years_are_no_claim(lite, summary):
    assert lite.open_case("resume", resume(basics_summary=summary)).questions == []


VAGUE = "Hard-working team player with a passion for results."


@pytest.mark.parametrize(
    ("typed", "summary", "status"),
    [
        ("Trained 5 new clerks.", f"{VAGUE} Trained 5 new clerks.", "complete"),
        ("I'd rather not add anything", VAGUE, "complete"),
        ("删掉简介吧", None, "complete"),
        ("暂时没有", VAGUE, "needs_input"),
        ("why do you want to know that", VAGUE, "needs_input"),
    ],
)
def test_only_a_deed_is_added_to_a_summary(lite, typed, summary, status):
    case = reply(lite, lite.open_case("resume", resume(basics_summary=VAGUE, projects=[])), typed)
    assert (case.document["basics"].get("summary"), case.status) == (summary, status)


@pytest.mark.parametrize(
    ("changes", "typed"),
    [
        ({"work_1_endDate": "2020-01"}, "2021.5"),
        ({"work_1_endDate": "2020-01"}, "2019"),
        ({"projects_0_endDate": "2024-01"}, "2022.1-2023.12"),
        ({"basics_phone": "(415) 555-013"}, "555-0132"),
        ({"basics_summary": "Data engineer with 15 years of experience."}, "14"),
    ],
)
def test_an_answer_that_mends_nothing_is_asked_again(lite, changes, typed):
    case = reply(lite, lite.open_case("resume", resume(**changes)), typed)
    assert (case.status, case.document) == ("needs_input", resume(**changes))


def test_a_year_alone_mends_a_slip_and_keeps_the_month(lite):
    assert reply(lite, lite.open_case("resume", resume(work_0_startDate="2091-03")), "2019").document == CLEAN


@pytest.mark.parametrize("typed", ["stop", "yes", "wrong file", "继续", GOAL])
def test_only_a_job_becomes_the_goal(lite, typed):
    goal = "Pastry chef for a hotel kitchen, baking bread and cakes."
    case = reply(lite, lite.open_case("resume", CLEAN, goal=goal), typed)
    assert (case.goal, case.status) == ((GOAL, "complete") if typed == GOAL else (goal, "needs_input"))
