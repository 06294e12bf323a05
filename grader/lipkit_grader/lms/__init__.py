"""Export of grades and feedback to a learning management system (LMS): Canvas or Moodle."""
