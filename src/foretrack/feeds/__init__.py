"""Sources of fixes as they come: receivers, web services and replayed files."""
