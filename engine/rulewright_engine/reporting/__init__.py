"""Parts from which outcome kinds build a report: plain words, tables of rules and plots."""
