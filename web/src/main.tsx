import "./styles/fonts.css";
import "./styles/base.css";
import "./styles/parts.css";
import { createRoot } from "react-dom/client";
import { App } from "./shell/App";
import { applyTheme } from "./styles/theme";

void applyTheme().then(() => createRoot(document.getElementById("root")!).render(<App />));
