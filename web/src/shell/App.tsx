import { useEffect, useState } from "react";
import { access, api, unwrap } from "../api/client";
import { useQuery } from "../api/useQuery";
import { Failure, Loading } from "../ui/states";
import { Login } from "./Login";
import { Shell } from "./Shell";
import "./shell.css";
import { useSourceChoice } from "./useSourceChoice";

const SOURCES_EVERY_MS = 15_000;

function Console() {
  const sources = useQuery((signal) => unwrap(api.GET("/api/sources", { signal })), [], SOURCES_EVERY_MS);
  const choice = useSourceChoice(sources);
  if (choice.source) return <Shell source={choice.source} choice={choice} />;
  return (
    <main className="alone">
      {sources.error ? <Failure error={sources.error} retry={sources.reload} /> : <Loading />}
    </main>
  );
}

export function App() {
  const [refused, setRefused] = useState(false);
  useEffect(() => {
    const refuse = () => setRefused(true);
    access.addEventListener("refused", refuse);
    return () => access.removeEventListener("refused", refuse);
  }, []);
  return refused ? <Login onDone={() => setRefused(false)} /> : <Console />;
}
