"""Exported grade sheets for the tiny assignment. Each has two `{}` fields, for two scores."""

CANVAS_SHEET = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz (7),01 Tiny (88),Current Score
,,,,,,Manual Posting,
    Points Possible,,,,,10.00,56.00,(read only)
"One, Student",11,00123,s1,A,9.50,{},95
"Two, Student",12,00456,s2,A,,{},
"Three, Student",13,00789,s3,A,EX,EX,
"Föur, Student",14,01000,s4,A,1.00,,10
"Five, Student",15,01001,s5,A,,,
"""

MOODLE_SHEET = """\
Identifier,Full name,Email address,Status,Grade,Maximum Grade,Last modified (grade)
Participant 31,Student One,s1@example.org,"Submitted, late",{},100.00,-
Participant 32,Student Twö,s2@example.org,Submitted,{},100.00,-
Participant 33,Student Three,s3@example.org,No submission,,100.00,-
"""
