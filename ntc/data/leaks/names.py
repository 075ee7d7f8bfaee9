"""Names that break a tie, where a column's values could be an identifier's or a quantity's."""

import re

IDENTIFIER = re.compile(r"(?:.*[ _.-])?(?:id|uu?id|identifier)|.*(?-i:[a-z]I[Dd])", re.IGNORECASE)
SUBJECT = re.compile(
    r"(?:patient|subject|subj|participant|person|individual|respondent|volunteer|user|customer"
    r"|client|student|donor|speaker|animal|mouse|rat|specimen)"
    r"[ _.-]?(?:id|no\.?|nr\.?|num|number|code|name|#)?|pid|mrn",
    re.IGNORECASE,
)
KIND = re.compile(r"subject|user|customer|client|student|donor|animal|specimen", re.IGNORECASE)
"""Those of `SUBJECT` that may head a column of categories too."""
YEAR = re.compile(r"(?:.*[ _])?(?:year|yr)s?", re.IGNORECASE)
BIRTH = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])|(?-i:DOB)|brthd", re.IGNORECASE)
