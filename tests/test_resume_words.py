"""A resume comes back with every word in its place. Failures 80 and 81."""

import io
import random
import re

import docx
import pytest
from helpers import B

from afterwit import InvalidInput
from benchmarks.resume_files import rendering, scoring

HEAD = "Robin Vale\n+1 206 555 0142 | robin@example.com\n\n"
JOB = "Experience\nData Engineer, Northgate Freight, Oct 2019 - Mar 2022\n- Cut a run from 5 hours to 40 minutes\n"
BACK_END = """李明
13800138000 | liming@example.com

工作经历
2019.07-至今  云帆科技有限公司  Java 后端工程师
- 使用 Spring Boot 和 MySQL 开发订单系统，日均处理 200 万单

专业技能
Java、Spring Boot、MySQL、Redis
"""


def jobs(case):
    return [tuple(map(job.get, ("name", "position", "startDate", "endDate"))) for job in case.document["work"]]


def file(content, name):
    named = io.BytesIO(content)
    named.name = name
    return named


def letters(text):
    return re.sub(r"\W", "", text)


def back(bank, case):
    return bank.case_file(case.id).content.decode()


@pytest.mark.parametrize("length", ["", "5 years 8 months\n"])
def test_failure_80_two_roles_at_one_employer(lite, length):
    roles = "Senior Analyst, 2021 - 2024\nAnalyst, 2018 - 2021\n"
    case = lite.open_case("resume", f"{HEAD}Experience\nKestrel Freight\n{length}{roles}")
    assert jobs(case) == [
        ("Kestrel Freight", "Senior Analyst", "2021", "2024"),
        ("Kestrel Freight", "Analyst", "2018", "2021"),
    ]
    assert not case.questions


def test_failure_81_no_word_is_lost_or_broken(lite):
    text = (
        f"{HEAD}Experience\nSenior Engineer, Brightwave Systems (Seattle, WA), 2020 - 2024\n\n"
        "Education\nB.A. Economics, Rice University, expected May 2027\nGPA: 3.6\n\n"
        "Interests\nChess\nReferences available on request.\n"
    )
    case = lite.open_case("resume", text)
    [job], [degree] = case.document["work"], case.document["education"]
    assert (job["name"], job["location"]) == ("Brightwave Systems", "Seattle, WA")
    assert (degree["status"], degree["endDate"]) == ("expected", "2027-05")
    assert "GPA: 3.6" in str(degree)
    assert case.document["interests"] == [{"name": "Chess"}]
    assert (case.done, back(lite, case)) == ([], text)


def test_failure_81_in_chinese(lite):
    text = "工作经历\n字节云科技（北京，海淀）｜后端工程师｜2021.3-至今\n武汉江城软件｜Java 开发｜2018.7-2021.2\n"
    case = lite.open_case("resume", text)
    assert [job[:2] for job in jobs(case)] == [
        ("字节云科技（北京，海淀）", "后端工程师"),
        ("武汉江城软件", "Java 开发"),
    ]
    assert back(lite, case) == text


@pytest.mark.parametrize("seed", range(12))
def test_each_field_is_its_own_words_and_the_file_comes_back_as_it_was(lite, seed):
    """Also when lines are dropped, doubled and swapped, so that the layout makes no sense."""
    chance = random.Random(seed)
    row = chance.choice(scoring.in_every_layout("tune"))
    html = rendering.page(row["layout"], row["resume"]).html
    lines = chance.choice([rendering.as_text, rendering.as_markdown])(html).decode().split("\n")
    for _ in range(seed % 4 * 2):
        lines.insert(chance.randrange(len(lines)), lines.pop(chance.randrange(len(lines))))
        lines[chance.randrange(len(lines))] = chance.choice(lines)
    text = chance.choice(["\n", "\r\n"]).join(lines)
    case = lite.open_case("resume", file(text.encode(), "cv.txt"))
    while case.done:
        case = lite.undo_change(case.id, case.done[-1].id)
    for field in (field for field in case.fields if field.spans and "Date" not in field.path):
        assert letters("".join(text[start:end] for start, end in field.spans)) == letters(field.value)
    assert (case.text, back(lite, case)) == (text, text)


def test_a_text_differs_only_where_a_change_is_listed(lite):
    text = (HEAD + JOB).replace("robin@example.com", "robin@example,com").replace("\n", "\r\n")
    case = lite.open_case("resume", file(b"\xef\xbb\xbf" + text.encode(), "cv.txt"))
    if case.questions:
        case = lite.answer_case(case.id, [{"question": case.questions[0].id, "text": "robin@example.com"}])
    assert back(lite, case) == "\ufeff" + text.replace("example,com", "example.com")
    [[passage]] = (change.passages for change in case.done)
    assert passage.whole().endswith("robin@example.com")
    assert "basics" not in lite.export_case(case.id, "changes")


def test_a_docx_keeps_its_formatting(lite):
    document = docx.Document()
    document.add_heading("Experience")
    line = document.add_paragraph()
    line.add_run("Data Engineer").bold = True
    line.add_run(", Northgate Freight, ")
    line.add_run("Oct 2019 - Mar ").italic = True
    line.add_run("2018").italic = True
    document.save(saved := io.BytesIO())
    case = lite.open_case("resume", file(saved.getvalue(), "cv.docx"))
    case = lite.correct_case(case.id, "/work/0/endDate", "2022-03")
    mended = lite.case_file(case.id)
    heading, line = docx.Document(io.BytesIO(mended.content)).paragraphs
    assert (mended.suffix, heading.style.name) == (".docx", "Heading 1")
    assert line.text == "Data Engineer, Northgate Freight, Oct 2019 - Mar 2022"
    assert [(run.bold, run.italic) for run in line.runs] == [(True, None), (None, None), (None, True), (None, True)]
    assert not case.questions


def test_doubt_about_a_job_is_a_question_and_its_answer_changes_no_word(lite):
    text = f"{HEAD}{JOB}\nOrchard Foods Ltd\n2015 - 2019\n"
    case = lite.open_case("resume", text)
    [question] = case.questions
    assert "in doubt" in question.text
    no_job = next(option.key for option in question.options if "not a job" in option.label)
    case = lite.answer_case(case.id, [{"question": question.id, "option": no_job}])
    assert (case.status, back(lite, case)) == ("complete", text)


def test_a_field_is_corrected_over_http_and_on_the_command_line(serve, sqlite, cli):
    http = serve(sqlite)
    case = http.ok("POST", f"{B}/cases", {"pack": "resume", "document": HEAD + JOB})
    title = next(field for field in case["fields"] if field["path"] == "/work/0/position")
    assert [case["text"][start:end] for start, end in title["spans"]] == ["Data Engineer"]
    http.ok("POST", f"{B}/cases/{case['id']}/corrections", {"path": title["path"], "value": "Data Architect"})
    assert http.get(f"{B}/cases/{case['id']}/file").text == HEAD + JOB.replace("Engineer", "Architect")
    cli("case", "correct", case["id"], "/work/0/name", "Northgate Lines", "--bank", "test")
    assert "Northgate Lines" in cli("case", "fields", case["id"], "--bank", "test").stdout
    with pytest.raises(InvalidInput, match="no field"):
        http.wit.bank("test").correct_case(case["id"], "/$source/text", "x")


def test_an_llm_proposes_quotes_and_code_drops_what_is_not_there(scripted):
    def quotes(line, **parts):
        return {name: {"line": line, "quote": quote} for name, quote in parts.items()}

    real = quotes(2, where="Blue", what="Green", start="2019", end="2022")
    invented = quotes(2, where="Google", what="Director", start="2019")
    _, bank = scripted(other=[{"work": [real, invented]}])
    case = bank.open_case("resume", "Experience\nGreen | Blue | 2019 - 2022\n")
    assert (jobs(case), case.questions) == ([("Blue", "Green", "2019", "2022")], [])


def test_a_goal_in_another_direction_is_asked_about(lite):
    case = lite.open_case("resume", BACK_END, goal="前端工程师，要求 React、TypeScript、CSS")
    assert case.questions[0].level == "global"
    assert [(one.text, one.met) for one in case.requirements] == [
        ("React", False),
        ("TypeScript", False),
        ("CSS", False),
    ]


def test_a_skill_is_added_only_on_the_persons_word(lite):
    case = lite.open_case("resume", BACK_END, goal="Java 后端工程师，要求 Spring Boot、MySQL、Kafka")
    assert {one.text: one.met for one in case.requirements} == {"Spring Boot": True, "MySQL": True, "Kafka": False}
    [question] = case.questions
    assert "Kafka" in question.text and "Kafka" not in back(lite, case)
    case = lite.answer_case(case.id, [{"question": question.id, "text": "我用过 Kafka"}])
    assert back(lite, case).rstrip().endswith("Kafka") or "Kafka、" in back(lite, case)


def test_a_vague_summary_is_backed_by_a_deed_and_undo_takes_it_out(lite):
    summary = "Summary\nA motivated professional who loves challenges.\n\n"
    text = HEAD + summary + JOB.replace("- Cut", "- Payments team, 12 people\n- Cut")
    case = lite.open_case("resume", text)
    assert (back(lite, case).count("40 minutes"), back(lite, case).count("12 people")) == (2, 1)
    assert back(lite, lite.undo_change(case.id, case.done[-1].id)) == text


def test_an_employer_that_is_rewritten_changes_for_each_of_its_roles(lite):
    text = f"{HEAD}Experience\nKestrel Freight\nSenior Analyst, 2021 - 2024\nAnalyst, 2018 - 2021\n"
    case = lite.correct_case(lite.open_case("resume", text).id, "/work/1/name", "Acme Corp")
    assert [job[0] for job in jobs(case)] == ["Acme Corp", "Acme Corp"]
    assert back(lite, case) == text.replace("Kestrel Freight", "Acme Corp")


@pytest.mark.parametrize("goal", ["Analyst with Rust, Go", "Rust, Go", "Engineer: Rust and Go"])
def test_a_requirement_is_not_taken_for_the_title_nor_met_by_a_wish(lite, goal):
    deeds = "- Plan to learn Rust in 2027\n- Helped pupils go to 3 national finals\n"
    case = lite.open_case("resume", HEAD + JOB + deeds, goal=goal)
    assert [(one.text, one.met) for one in case.requirements] == [("Rust", False), ("Go", False)]


def test_a_fault_that_a_later_answer_brings_back_is_not_left_as_settled(lite):
    work = "Experience\nEngineer, Orbit Ltd, Jul 2019 - Feb 2021\nAnalyst, Kite plc, Jul 2017 - Dec 2019\n\n"
    case = lite.open_case("resume", f"{HEAD}{work}Projects\nRisk Engine, Kite plc, Jan 2020 - May 2020\n")
    while case.questions:
        case = lite.answer_case(case.id, [{"question": case.questions[0].id, "option": "1"}])
    assert case.status == "max_rounds_reached" and case.left


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Mar 2018 – Jun 2020 (2 yrs 4 mos)", "Mar 2018 – Jan 2020 (1 yr 11 mos)"),
        ("March 2018 - June 2020 · 2 years 3 months", "March 2018 - January 2020 · 1 year 10 months"),
        ("2018.03-2020.06（2年3个月）", "2018.03-2020.01（1年10个月）"),
    ],
)
def test_a_length_follows_its_dates(lite, before, after):
    text = f"{HEAD}Experience\nAnalyst, Kite plc\n{before}\n- Wrote reports for 3 years\n"
    case = lite.correct_case(lite.open_case("resume", text).id, "/work/0/endDate", "2020-01")
    assert back(lite, case) == text.replace(before, after)


@pytest.mark.parametrize(
    ("skills", "added"),
    [
        ("Excel, Airflow.", "Airflow, Excel, Spark."),
        ("Expert in Excel, Airflow", "Expert in Excel, Airflow\nSpark"),
        (
            "- **Excel**, Airflow\n- Languages: French, German",
            "- **Excel**, Airflow\n- Languages: French, German\n- Spark",
        ),
    ],
)
def test_a_skill_takes_on_no_level_caption_or_emphasis_of_anothers(lite, skills, added):
    case = lite.open_case("resume", f"{HEAD}{JOB}\nSkills\n{skills}\n", goal="Data Engineer: Airflow, Spark")
    case = lite.answer_case(case.id, [{"question": case.questions[0].id, "option": "1"}])
    assert back(lite, case) == f"{HEAD}{JOB}\nSkills\n{added}\n"


def test_a_form_in_tables_is_read_and_shown_without_its_markup(lite):
    document, saved = docx.Document(), io.BytesIO()
    work = [["2020.03-至今", "华信会计师事务所\n审计经理"], ["2016年7月-2020.02", "大同贸易有限公司\n会计"]]
    for heading, rows in (("个人简历", [["姓名", "李娜"], ["手机", "13912345678"]]), ("工作经历", work)):
        document.add_heading(heading)
        table = document.add_table(len(rows), 2)
        for cell, text in zip(table._cells, (text for row in rows for text in row), strict=True):
            cell.text = text
    document.save(saved)
    case = lite.open_case("resume", file(saved.getvalue(), "form.docx"))
    assert case.title == "李娜"
    assert [passage.whole() for passage in case.done[0].passages] == ["2016年7月-2020.02 → 2016.07-2020.02"]
    assert "审计经理</p>\n<p>2016.07-2020.02</p>" in lite.export_case(case.id, "html")
