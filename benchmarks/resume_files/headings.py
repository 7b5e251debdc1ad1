"""Headings to fit on, made of a word that names the section and words that may stand around it."""

import random
from collections.abc import Iterator

# For each kind: English names, what may go before them, and the same in Chinese.
_PARTS = {
    "work": (
        "Experience|Employment|Employment History|Employment Record|Work History|Work Record|Job History|Jobs|Career"
        "|Career History|Career Progression|Career Record|Appointments|Appointments Held|Positions|Positions Held|Posts"
        "|Roles|Background|Track Record|Journey|Where I Have Worked|Where I've Worked"
        "|What I've Done|Service Record|Placements|Assignments|Practice",
        "Professional|Work|Relevant|Previous|Recent|Industry|Academic|Earlier|Other|My|Detailed|Full",
        "工作经历|工作简历|工作履历|任职经历|任职履历|任职情况|从业履历|职业履历|职场经历|职业生涯|工作与实践|实践经历|履历|工作情况|职历|就业经历",
        "主要|个人|过往|相关|详细|本人|科研与|实习与|社会|完整",
    ),
    "education": (
        "Education|Degrees|Studies|Schooling|Qualifications|Credentials"
        "|Education and Training|Education and Qualifications"
        "|Academic Record|Academics|Training and Education|Where I Studied|Learning|Formation|Educational History",
        "Formal|Higher|Academic|Professional|My|Relevant",
        "教育经历|教育背景|学习简历|学习经历|学历情况|求学经历|教育与培训|受教育情况|学历信息|教育程度|学业背景",
        "主要|个人|本人|最高|全日制",
    ),
    "projects": (
        "Projects|Engagements|Initiatives|Case Studies|Portfolio|Project Work|Programmes|Project Highlights|Grants"
        "|Things I Built|Deals|Campaigns|Project Record|Undertakings",
        "Selected|Major|Key|Notable|Funded|Recent|Featured|Representative|Side|Signature|Client|Research",
        "项目|项目经历|项目情况|项目案例|课题|作品|案例|专项工作|项目成果|工程业绩|科研课题|项目实践",
        "主要|代表|重点|参与|主持|主持或参与的|精选|典型|负责的|承担",
    ),
    "skills": (
        "Skills|Toolbox|Toolkit|Expertise|Competencies|Capabilities|Abilities|Proficiencies|Specialties|Stack|Methods"
        "|Areas of Expertise|Skills and Tools|What I Can Do|Know-how|Skill Set",
        "Top|Core|Key|Technical|Computer|Practical|Personal|Special|Digital",
        "技能|专长|特长|能力|技能特长|技能与其他|技能证书|技能清单|业务专长|工具|擅长领域",
        "个人|核心|专业|掌握|职业|主要|相关",
    ),
    "summary": (
        "Summary|Profile|Statement|Overview|Bio|Biography|Biographical Sketch|Snapshot|Hello|Intro|In Brief|Who I Am"
        "|At a Glance|Objective|Synopsis|Summary of Qualifications",
        "Personal|Professional|Executive|Career|Supporting|Short|Candidate",
        "简介|概述|评价|鉴定|陈述|亮点|综述|自述|概况|小传",
        "个人|自我|职业|本人|候选人|综合",
    ),
    "other": (
        "Interests|Service|Memberships|Affiliations|Talks|Publications|Activities|Contact|Details|Links|Availability"
        "|Patents|Courses|Extras|Pastimes|Licences|Referees|Declaration|Information|Find Me|Outside Work",
        "Other|Additional|Personal|Professional|Selected|Community|Further",
        "爱好|薪酬情况|家庭成员|奖惩情况|论著|专利|学术兼职|附加信息|联系方式|培训|证书|声明|求职期望",
        "其他|主要|个人|相关|社会",
    ),
}
_WITH_LEAD = 3  # for each name


def headings() -> Iterator[tuple[str, str]]:
    chance = random.Random(0)
    for kind, (english, before_english, chinese, before_chinese) in _PARTS.items():
        for names, leads, gap in ((english, before_english, " "), (chinese, before_chinese, "")):
            for name in names.split("|"):
                led = (lead + gap + name for lead in chance.sample(leads.split("|"), _WITH_LEAD))
                yield from ((text, f"heading:{kind}") for text in (name, name, *led))
