"""What a study reports: a title, blocks to show, and files to write."""

from rulewright.report.blocks import Block, Code, Grid, Heading, Plot, Report, Text, new_figure, plot_text

__all__ = ["Block", "Code", "Grid", "Heading", "Plot", "Report", "Text", "new_figure", "plot_text"]
