{
  const form = document.querySelector("form");

  async function enter(token) {
    const answer = await fetch(location.pathname, { headers: { authorization: `Bearer ${token}` } }).catch(() => null);
    if (!answer?.ok) return show(answer && answer.status < 500 ? "That is no approver's token." : "The server cannot be used.");
    localStorage.setItem("callgate-token", token);
    const page = await answer.text();
    document.open();
    document.write(page);
    document.close();
  }

  function show(problem) {
    form.hidden = false;
    form.querySelector(".error").textContent = problem;
    form.token.focus();
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    enter(form.token.value.trim());
  };
  const given = location.hash.match(/^#token=(.+)/)?.[1];
  if (given) history.replaceState(null, "", location.pathname);
  const token = given ?? localStorage.getItem("callgate-token");
  token ? enter(token) : show("");
}
