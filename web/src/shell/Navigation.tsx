import { useNewAlertCount } from "../live/alerts";
import { useLive } from "../live/context";
import { healthOf } from "../live/health";
import { sentence } from "../ui/format";
import { linkTo, useRoute } from "./route";

/** The links to the screens, and the page's title, which tells a hidden tab's user what needs attention. */
export function Navigation({ screens }: { screens: string[] }) {
  const { screen, flight } = useRoute();
  const count = useNewAlertCount();
  const outage = useLive((live) => (healthOf(live).problem ? healthOf(live).word : null));
  return (
    <nav aria-label="Screens">
      <title>{`${count && `(${count}) `}${outage ?? sentence(screen)} · Foretrack`}</title>
      {screens.map((name) => (
        <a key={name} href={linkTo(name, flight)} aria-current={name === screen ? "page" : undefined}>
          {sentence(name)}
        </a>
      ))}
    </nav>
  );
}
