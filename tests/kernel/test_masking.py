import base64
import html
import json
from urllib.parse import quote, quote_plus

from hypothesis import given
from hypothesis import strategies as st

from engine.kernel.masking import Mask

ENCODINGS = [str, quote, quote_plus, html.escape, lambda text: json.dumps(text)[1:-1], lambda text: text.encode().hex()]
secrets = st.text(st.characters(codec="utf-8", exclude_characters="\0*"), min_size=6, max_size=30)


@given(secrets, st.sampled_from(ENCODINGS))
def test_a_secret_is_hidden_in_the_usual_encodings(secret, encode):
    assert encode(secret) not in Mask([secret])(f"«{encode(secret)}»")


@given(st.text("abc:", max_size=5))
def test_a_secret_is_hidden_inside_longer_base64(before):
    encoded = base64.b64encode(f"{before}hunter2-hunter2;".encode()).decode()

    assert "***" in Mask(["hunter2-hunter2"])(encoded)
