"""Reading and writing: audio, tables, keyword lists, detections and model directories."""
