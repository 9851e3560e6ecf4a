"""Ways to show a certificate. They read its data and judge nothing.

`view` decides what a reader sees, once; `text`, `terminal`, `markdown` and `html` only lay that
out. `data` is for programs.
"""

from kktlab.report.data import to_dict, to_json
from kktlab.report.display import Displayed, DisplayedResiduals
from kktlab.report.document import Report
from kktlab.report.view import of_certificate

__all__ = ["Displayed", "DisplayedResiduals", "Report", "of_certificate", "to_dict", "to_json"]
