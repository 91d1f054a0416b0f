"""Speed, in pieces that know no op. The tests hold each op that uses them to its plain definition."""
