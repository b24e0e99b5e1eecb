"""The parts of the suite `steady`.

load     the tables, the transactions, and the check of what they left
ledger   whose WAL it was, read from the WAL
side     one side's run, and its figures
charts   the sides over time
"""
