import { Empty } from "../ui/states";

export default function SimulatorScreen() {
  return <Empty title="Simulator" />;
}
