"""What a resume says is what is read from it: nothing is lost, split wrongly or made up."""

import io

import docx
import pytest

from afterwit import InvalidInput
from afterwit.packs.presentation import visible
from afterwit.packs.resume import months
from afterwit.packs.resume.reader import names, pipeline

JOB = "Experience\nData Engineer, Northgate Freight, Oct 2019 - Mar 2022\n"


def read(text):
    return visible(pipeline.read(text))


def word(*parts):
    """A DOCX file, of paragraphs and tables. A row of one cell is merged across its table."""
    document = docx.Document()
    for part in parts:
        if isinstance(part, str):
            document.add_paragraph(part)
            continue
        table = document.add_table(len(part), max(map(len, part)))
        for row, texts in zip(table.rows, part, strict=True):
            cells = [row.cells[0].merge(row.cells[-1])] if len(texts) == 1 else row.cells
            for cell, text in zip(cells, texts, strict=False):
                cell.text = text
    document.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.fixture
def opened(lite, tmp_path):
    def open_docx(*parts):
        (tmp_path / "cv.docx").write_bytes(word(*parts))
        return lite.open_case("resume", tmp_path / "cv.docx").document

    return open_docx


def test_each_cell_of_a_grid_of_skills_is_a_skill(opened):
    found = opened("Skills", [["Python", "SQL", "Airflow"], ["Kafka", "dbt", "Excel"]])["skills"]
    assert [each["name"] for each in found] == ["Python", "SQL", "Airflow", "Kafka", "dbt", "Excel"]


@pytest.mark.parametrize("header", [[], [["Category", "Skills"]]])
def test_a_table_of_skills_by_group(opened, header):
    assert opened("Skills", [*header, ["Languages", "Go"], ["Databases", "MySQL, Redis"]])["skills"] == [
        {"name": "Languages", "keywords": ["Go"]},
        {"name": "Databases", "keywords": ["MySQL", "Redis"]},
    ]


def test_a_form_with_headings_in_merged_rows_and_wrapped_dates(opened):
    document = opened(
        [
            ["姓名", "林晓", "电话", "13800138000"],
            ["工作经历"],
            ["起止时间", "单位", "职位", "工作内容"],
            ["2019.3-\n2021.6", "北岭物流有限公司", "数据工程师", "重建了计费流程"],
        ]
    )
    assert document == {
        "basics": {"name": "林晓", "phone": "13800138000"},
        "work": [
            {
                "name": "北岭物流有限公司",
                "position": "数据工程师",
                "startDate": "2019-03",
                "endDate": "2021-06",
                "summary": "重建了计费流程",
            }
        ],
    }


@pytest.mark.parametrize(
    "line", ["Managed 1200 accounts", "Trained 2000 staff", "月薪：6000元", "公司规模：1000-2000人", "Team size: 12"]
)
def test_an_amount_makes_no_job(line):
    [job] = read(JOB + line)["work"]
    assert (job["summary"], job["startDate"], job["endDate"]) == (line, "2019-10", "2022-03")


@pytest.mark.parametrize("typed", ["david park@gmail.com", "dpark@ gmail.com", "dpark#gmail.com", "dpark at gmail.com"])
def test_a_broken_address_with_no_label_is_asked_about(lite, typed):
    case = lite.open_case("resume", f"David Park\n{typed} | (415) 555-0132\n\n{JOB}")
    assert case.document["basics"]["email"] == typed
    assert [typed in each.text for each in case.questions] == [True]


@pytest.mark.parametrize("line", ["David Park dpark@gmail.com", "email dpark@gmail.com", "Leeds dpark@gmail.com"])
def test_a_word_before_a_whole_address_is_no_part_of_it(line):
    assert read(f"{line}\n\n{JOB}")["basics"]["email"] == "dpark@gmail.com"


@pytest.mark.parametrize(
    ("typed", "span"),
    [
        ("Jan'23 - Mar'24", ["2023-01", "2024-03"]),
        ("2019年3月-12月", ["2019-03", "2019-12"]),
        ("2019年3-12月", ["2019-03", "2019-12"]),
        ("Jun - Aug 2019", ["2019-06", "2019-08"]),
    ],
)
def test_short_ways_to_write_a_span(typed, span):
    assert list(map(months.iso, months.find(typed)[1:])) == span


@pytest.mark.parametrize(("end", "start"), [("31/03/2022", "2019-04-01"), ("03/31/2022", "2019-01-04")])
def test_one_clear_date_settles_the_order_of_day_and_month(lite, end, start):
    case = lite.open_case("resume", f"Experience\nData Engineer, Northgate Freight, 01/04/2019 - {end}")
    assert (case.questions, case.document["work"][0]["startDate"]) == ([], start)


def test_headings_in_capitals_make_no_jobs():
    document = read(
        "WORK EXPERIENCE:\nData Engineer, Northgate Freight, Oct 2019 - Mar 2022\n\n"
        "ACADEMIC QUALIFICATION:\nB.Tech, Lakeside University, 2015\n\n"
        "PROJECT DETAILS:\nRoute Planner, Jan 2020 - Jun 2020\n\nSPORTS PLAYED:\nCricket for the state"
    )
    assert [len(document[each]) for each in ("work", "education", "projects")] == [1, 1, 1]
    assert document["unplaced"] == [{"heading": "SPORTS PLAYED", "lines": ["Cricket for the state"]}]


YAML = (
    "name: Robin Vale\npets: two cats\nexperience:\n  - company: Northgate\n    title: Analyst\n"
    "    dates: 2019.10 - 2022.3\nskills: [Python, SQL]"
)


def test_broken_yaml_is_not_read_as_prose():
    with pytest.raises(InvalidInput, match="not valid YAML"):
        read(YAML.replace("  ", "\t"))


@pytest.mark.parametrize("text", [YAML, f"```yaml\n{YAML}\n```\n", YAML.replace(": ", ":\xa0")])
def test_yaml_with_a_persons_own_keys(text):
    document = read(text)
    assert document == {
        "basics": {"name": "Robin Vale"},
        "work": [{"name": "Northgate", "position": "Analyst", "startDate": "2019.10", "endDate": "2022.3"}],
        "skills": [{"name": "Python"}, {"name": "SQL"}],
        "unplaced": [{"heading": "pets", "lines": ["two cats"]}],
    }


def test_a_name_keeps_its_own_at_and_comma():
    document = read(
        "Experience\nVice President, Risk, Harbour Bank, 2019 - 2022\n\n"
        "Education\nBS in Physics, University of Texas at Austin, 2015"
    )
    assert [document["work"][0][each] for each in ("position", "name")] == ["Vice President, Risk", "Harbour Bank"]
    assert document["education"][0]["institution"] == "University of Texas at Austin"


@pytest.mark.parametrize(
    ("text", "employer", "named"),
    [
        ("A business intelligence portal", "Intel", False),
        ("A portal for Intel", "Intel Corp", True),
        ("Built on Oracle", "Oracle", False),
        ("云帆科技的订单系统", "杭州云帆科技有限公司", True),
    ],
)
def test_a_project_names_an_employer_by_whole_words(text, employer, named):
    assert names.mentions(text, employer) is named
