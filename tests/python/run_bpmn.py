"""Validates a BPMN file against the OMG schema, runs it, and prints its tasks in that order.

Any further files must be well-formed XML.
"""

import importlib
import sys

# Neither library has type information.
etree = importlib.import_module("lxml.etree")
bpmn = importlib.import_module("SpiffWorkflow.bpmn")
parsing = importlib.import_module("SpiffWorkflow.bpmn.parser.BpmnParser")
states = importlib.import_module("SpiffWorkflow").TaskState

for other in sys.argv[2:]:
    etree.parse(other)
parser = parsing.BpmnParser(validator=parsing.BpmnValidator())
parser.add_bpmn_file(sys.argv[1])
workflow = bpmn.BpmnWorkflow(parser.get_spec("plan"))
while task := workflow.get_next_task(state=states.READY):
    task.run()
    if task.task_spec.bpmn_name:
        print(task.task_spec.bpmn_name)
sys.exit(0 if workflow.is_completed() else "the process did not reach its end")
