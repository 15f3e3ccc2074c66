"""Recording a graph: the builder, regions, and the cells and views that stand for memory."""
