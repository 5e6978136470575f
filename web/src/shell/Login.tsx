import { useActionState } from "react";
import { api, unwrap } from "../api/client";
import { Brand } from "./Brand";

export function Login({ onDone }: { onDone: () => void }) {
  const [problem, logIn, pending] = useActionState(
    (_: string, form: FormData) =>
      unwrap(api.POST("/api/login", { body: { token: String(form.get("token")) } })).then(
        () => (onDone(), ""),
        (error: Error) => error.message,
      ),
    "",
  );
  return (
    <main className="alone">
      <form className="panel login stack" action={logIn}>
        <Brand />
        <p className="muted">
          This server needs its token: the value of <code>FORETRACK_TOKEN</code> where it runs.
        </p>
        <label className="field">
          Token
          <input name="token" type="password" autoComplete="current-password" required autoFocus />
        </label>
        {problem && (
          <p className="bad" role="alert">
            {problem}
          </p>
        )}
        <button className="primary" disabled={pending}>
          Log in
        </button>
      </form>
    </main>
  );
}
