"""examples/next_item.py, on real sessions."""

import json

from helpers import same

from examples.next_item import Server, train
from tabcollate import LiteralEvalFloat32Collate as Collate


def test_a_model_is_fitted_trained_saved_and_served(data_dir, tmp_path):
    path = data_dir / "otto_sessions.jsonl"
    train(path, tmp_path)
    server, trained = Server(tmp_path), Collate.load(tmp_path / "collate.json")
    hits = []
    for session in map(json.loads, path.read_text().splitlines()):
        *history, following = session["events"]
        expected = trained([session])
        del expected["target"]
        same(server.collate([{"events": history}]), expected)
        answer = json.loads(server.answer(json.dumps({"events": history})))
        hits.append(answer["next"][0] == str(following["aid"]))
    # So few sessions are learnt by heart, which shows that the model gets what it trained on.
    assert sum(hits) >= 17
    for events in ([], [{"aid": -1, "type": "new"}]):
        assert len(json.loads(server.answer(json.dumps({"events": events})))["next"]) == 3
